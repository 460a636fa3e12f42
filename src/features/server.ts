import { defineFeature } from './feature.ts';

export const server = defineFeature({ configure: () => () => ({}) });
