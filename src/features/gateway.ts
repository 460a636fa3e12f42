import { defineFeature } from './feature.ts';

export const gateway = defineFeature({ configure: () => () => ({}) });
