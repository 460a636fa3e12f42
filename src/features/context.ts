import { defineFeature } from './feature.ts';

export const context = defineFeature({ configure: () => () => ({}) });
