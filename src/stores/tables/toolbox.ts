import type { Dialect } from '../database.ts';

export const toolboxTables = (_dialect: Dialect): string => '';
