import type { Dialect } from '../database.ts';

export const guardsTables = (_dialect: Dialect): string => '';
