import { createDriver } from './driver.mjs';

export const create = (setting) => createDriver(setting.pgUrl, setting);
