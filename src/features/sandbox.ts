import { defineFeature } from './feature.ts';

export const sandbox = defineFeature({ configure: () => () => ({}) });
