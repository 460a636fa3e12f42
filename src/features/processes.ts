import { defineFeature } from './feature.ts';

export const processes = defineFeature({ configure: () => () => ({}) });
