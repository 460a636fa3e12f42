import { defineFeature } from './feature.ts';

export const masking = defineFeature({ configure: () => () => ({}) });
