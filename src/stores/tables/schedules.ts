import type { Dialect } from '../database.ts';

export const schedulesTables = (_dialect: Dialect): string => '';
