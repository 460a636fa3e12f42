import type { Dialect } from '../database.ts';

export const gatewayTables = (_dialect: Dialect): string => '';
