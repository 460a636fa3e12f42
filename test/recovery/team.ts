import { scriptedModel } from '../../src/testing/index.ts';
import { byStep, calling, testTool } from '../support/harness.ts';

/** `front` has `billing` do a refund, which needs approval. */
export function team() {
  const refund = testTool('refund', 'write', undefined, { approval: true });
  const models = {
    front: scriptedModel(byStep(calling(['ask_billing', { task: 'Refund it.' }]), 'Told.')),
    billing: scriptedModel(byStep(calling('refund'), 'Refunded.')),
  };
  const agents = {
    front: { model: 'front', instructions: 'Help.', agents: ['billing'] },
    billing: { model: 'billing', instructions: 'Refund.', tools: ['refund'] },
  };
  return { refund: refund.execute, config: { models, agents, tools: [refund] } };
}
