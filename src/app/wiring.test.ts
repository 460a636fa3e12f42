import { expect, onTestFinished, test } from 'vitest';
import { openHost } from '../kernel/plugin/host.ts';
import { deploy } from './harness.ts';

// The order is behaviour: guardrails must see what the user wrote, and only masked text may reach a cache or a model.
const ORDER = {
  input: ['guardrails', 'context', 'masking'],
  plan: ['evals', 'prompts', 'masking'],
  tools: ['toolbox', 'context'],
  ask: ['telemetry', 'evals', 'guardrails', 'provenance', 'toolbox', 'context', 'masking', 'gateway', 'budgets'],
  arguments: ['context', 'masking'],
  admit: ['guardrails', 'provenance', 'masking'],
  beforeStart: ['evals', 'provenance', 'toolbox'],
  result: ['guardrails', 'context'],
  delegate: ['telemetry', 'evals', 'guardrails', 'provenance', 'memory', 'masking'],
  childEnded: ['provenance', 'artifacts', 'masking'],
  ending: ['masking', 'gateway'],
  beforeDelete: ['audit', 'erasures', 'usage'],
};

test('the middleware keeps its order at each point of a run', async () => {
  const project = await deploy({ store: ':memory:' });
  const host = await openHost(project);
  onTestFinished(() => host.harness().close());
  const namesAt = (point) => project.middlewareOrder.filter((_, index) => host.started[index].middleware?.[point]);

  expect(Object.fromEntries(Object.keys(ORDER).map((point) => [point, namesAt(point)]))).toEqual(ORDER);
});

test('closing goes in reverse, and takes every step although one throws', async () => {
  const closed = [];
  const plugin = (name, close = () => closed.push(name)) => ({ name, start: () => ({ close }) });
  const plugins = [plugin('first'), plugin('broken', () => Promise.reject(new Error('stuck'))), plugin('last')];
  const host = await openHost({ ...(await deploy({ store: ':memory:' })), plugins });

  await expect(host.harness().close()).rejects.toThrow('stuck');
  expect(closed).toEqual(['last', 'first']);
  await expect(host.journal.store.readSession('any')).rejects.toThrow();
});
