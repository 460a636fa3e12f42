import { defineFeature } from './feature.ts';

export const telemetry = defineFeature({ configure: () => () => ({}) });
