import type { Dialect } from '../database.ts';

export const contextTables = (_dialect: Dialect): string => '';
