import { defineFeature } from './feature.ts';

export const memory = defineFeature({ configure: () => () => ({}) });
