import type { Dialect } from '../database.ts';

export const serverTables = (_dialect: Dialect): string => '';
