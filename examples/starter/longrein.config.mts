import { defineConfig } from 'longrein';
import { getOrder, refundOrder } from './tools.mts';

export default defineConfig({
  configVersion: 2,
  // A real model is named as vendor/model, such as openai/gpt-6-luna. Its API key goes in .env.
  models: { main: './scripted-model.mts' },
  tools: [getOrder, refundOrder],
  roles: { staff: ['waits:decide'] },
  agents: {
    support: {
      model: 'main',
      instructions: 'You help the customers of a shop with their orders. Answer briefly.',
      tools: ['get_order', 'refund_order'],
    },
  },
});
