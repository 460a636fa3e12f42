import type { Dialect } from '../database.ts';

export const evalsTables = (_dialect: Dialect): string => '';
