import { defineFeature } from './feature.ts';

export const toolbox = defineFeature({ configure: () => () => ({}) });
