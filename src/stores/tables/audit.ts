import type { Dialect } from '../database.ts';

export const auditTables = (_dialect: Dialect): string => '';
