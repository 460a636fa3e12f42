import { defineFeature } from './feature.ts';

export const evals = defineFeature({ configure: () => () => ({}) });
