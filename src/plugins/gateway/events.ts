import { defineEvents, recordOnly } from '../../kernel/runtime/fold/plugin-events.ts';

export type GatewayEvent =
  /** The tier rule at this index chose the models for a step. */
  | { type: 'model.tiered'; rule: number; models: string[] }
  /** The next answer came from the response cache. `similarity` is absent for an exact match. */
  | { type: 'model.recalled'; model: string; similarity?: number };

export const gatewayEvents = defineEvents<GatewayEvent, null>({
  name: 'gateway',
  version: 1,
  initial: () => null,
  reducers: { 'model.tiered': recordOnly, 'model.recalled': recordOnly },
  details: {
    'model.tiered': ({ models }) => models.join(', '),
    'model.recalled': ({ model }) => `${model}, from the cache`,
  },
});
