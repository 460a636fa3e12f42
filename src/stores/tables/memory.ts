import type { Dialect } from '../database.ts';

export const memoryTables = (_dialect: Dialect): string => '';
