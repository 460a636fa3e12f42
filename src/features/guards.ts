import { defineFeature } from './feature.ts';

export const guards = defineFeature({ configure: () => () => ({}) });
