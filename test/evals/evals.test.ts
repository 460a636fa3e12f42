import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { strFromU8, unzipSync } from 'fflate';
import { expect, test } from 'vitest';
import { findWorse } from '../../src/plugins/evals/canary.ts';
import { readCases } from '../../src/plugins/evals/case-files.ts';
import { allPass, interval } from '../../src/plugins/evals/statistics.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { byStep, calling, openAgent, resultsSeen, testTool } from '../support/harness.ts';
import { onEachStore, tempFolder } from '../support/stores.ts';

const script = byStep(calling(['lookup', { id: '7' }]), calling(['refund', { id: '7' }]), 'Refunded.');

test('an eval checks text, calls, steps, functions and a judge, and never writes', async () => {
  const tools = [testTool('lookup', 'read'), testTool('refund', 'write')];
  const models = { scripted: scriptedModel(script), judge: scriptedModel(() => '{"reason":"Curt.","score":0.2}') };
  const { harness } = await openAgent([], { tools, models });
  const good = { contains: 'refunded', calls: ['lookup', { tool: 'refund', args: { id: '7' } }] };
  const bad = { notCalls: 'refund', maxSteps: 2, check: () => 'Not this.', judge: 'It is warm.' };
  const cases = [good, bad].map((expected) => ({ input: 'Refund 7.', results: { lookup: 'Paid.' }, expect: expected }));
  const done = [];
  const report = await harness.evals.run(cases, { repeats: 2, judge: 'judge', onTrial: (trial) => done.push(trial) });
  expect(report).toMatchObject({ passRate: 0.5, passK: [0.5, 0.5] });
  expect(report.cases[1].trials[0].faults).toEqual([
    'refund was called.',
    'It took 3 steps, over 2.',
    'Not this.',
    'The judge gave 0.2 (model-labelled): Curt.',
  ]);
  expect(resultsSeen(models.scripted)[0]).toBe('Paid.');
  expect(tools[1].execute).not.toHaveBeenCalled();

  await harness.evals.run(cases, { repeats: 2, judge: 'judge', done: done.slice(1) });
  expect(models.scripted.requests).toHaveLength(5 * 3);
  await harness.evals.save(report);
  expect(await harness.evals.get(report.id)).toEqual(report);
  expect((await harness.tune()).runs).toBe(0);
});

test.each(['Refund', 'refund.', 'ｒｅｆｕｎｄ', 'refunds'])(
  'a case that names %s is refused, and not passed',
  async (name) => {
    const { harness, model } = await openAgent(script, { tools: [testTool('refund', 'write')] });
    for (const given of [{ expect: { notCalls: name } }, { results: { [name]: 'ok' } }])
      await expect(harness.evals.run([{ input: 'Hi.', ...given }])).rejects.toThrow('Did you mean "refund"?');
    expect(model.requests).toEqual([]);
  },
);

test('a case made from a run is masked, and passes', async () => {
  const refund = testTool('refund', 'write', undefined, { repeatable: true });
  const { harness } = await openAgent(script, { tools: [testTool('lookup', 'read'), refund] });
  await harness.execute({ session: 's', input: 'Hello.' });
  const made = await harness.evals.caseFrom(
    (await harness.execute({ session: 's', input: 'Card 4111 1111 1111 1111.' })).id,
  );
  expect(made).toMatchObject({ input: 'Card ***1111.', expect: { calls: ['lookup', 'refund'] } });
  expect((await harness.evals.run([made])).passRate).toBe(1);
});

onEachStore('a saved report', (newStore) => {
  test('loses what a case said with its user or its source, and keeps the figures', async () => {
    const { harness } = await openAgent(({ messages }) => messages.at(-1).content, { store: await newStore() });
    const madeFrom = async (id) =>
      harness.evals.caseFrom((await harness.execute({ input: `I am ${id}.`, user: { id }, session: 's' })).id);
    const [ann, bob, cat, dan] = await Promise.all(['ann', 'bob', 'cat', 'dan'].map(madeFrom));
    const cases = [ann, bob, { ...cat, user: { id: 'eve' } }, { input: 'I am eve.', user: { id: 'eve' } }, dan];
    const report = await harness.evals.run(cases);
    await harness.evals.save(report);
    expect(await harness.evals.get(report.id)).toEqual(report);

    const exported = async (id) => JSON.parse(strFromU8(unzipSync(await harness.export({ id }))['eval-cases.json']));
    expect(await exported('ann')).toMatchObject([{ report: report.id, trials: [{ text: 'I am ann.' }] }]);
    expect(await exported('eve')).toMatchObject([{ trials: [{ text: 'I am eve.' }] }]);

    await Promise.all([harness.erase({ id: 'ann' }), harness.erase({ id: 'eve' })]);
    await harness.sessions.delete('s', { user: { id: 'bob' } });
    const left = await harness.evals.get(report.id);
    expect(left.cases.map(({ erased, trials: [trial] }) => [erased, trial.passed, trial.text])).toEqual([
      ...Array.from({ length: 4 }, () => [true, true, '']),
      [undefined, true, 'I am dan.'],
    ]);
    expect(JSON.stringify(left)).not.toMatch(/"(ann|bob|eve)"/);
  });
});

test.each([
  ['titled.csv', 'Cases for March\n\n,input,NOT_CALLS,Max Steps\n0,Pay ${X},a|b,3\n'],
  ['a.yaml', '- input: Pay ${X}\n  expect: { not_calls: [a, b], max_steps: 3 }'],
  ['a.jsonl', '\ufeff{"input":"Pay ${X}","expect":{"notCalls":["a","b"],"maxSteps":3}}\r\n\r\n'],
  ['a.csv', '\ufeffInput;Not calls;max_steps\r\nPay ${X}; a | b ;3\r\n  \r\n;;\r\n'],
])('cases are read from %s', async (name, text) => {
  const file = join(tempFolder(), name);
  writeFileSync(file, text);
  expect(await readCases(file)).toEqual([{ input: 'Pay ${X}', expect: { notCalls: ['a', 'b'], maxSteps: 3 } }]);
  writeFileSync(file, text.replace(/max[_ ]?steps/i, 'max_stepz'));
  await expect(readCases(file)).rejects.toThrow('max_stepz');
});

test('pass^k and the interval have their known values', () => {
  expect(allPass(3, 4, 2)).toBeCloseTo(0.5);
  expect(interval(0.8, 10).map((bound) => bound.toFixed(3))).toEqual(['0.490', '0.943']);
});

/** 20% of 3000 sessions get the canary, the stable version fails in 5%, and the arms are compared after each. */
function isRolledBack(seed: number, times: number): boolean {
  let state = seed;
  const random = () => {
    state = (state + 0x9e3779b9) | 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    return (Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97) >>> 0) / 2 ** 32;
  };
  const none = { bad: 0, of: 0 };
  const [canary, stable] = [0, 1].map(() => ({ failures: { ...none }, toolErrors: none, badFeedback: none }));
  for (let session = 0; session < 3000; session++) {
    const arm = random() < 0.2 ? canary : stable;
    arm.failures.of++;
    if (random() < (arm === canary ? 0.05 * times : 0.05)) arm.failures.bad++;
    if (findWorse(canary, stable).length > 0) return true;
  }
  return false;
}

test('in simulation, a canary that fails three times as often goes, and an equal one stays', () => {
  const count = (times) =>
    Array.from({ length: 200 }, (_, seed) => isRolledBack(seed * 7919, times)).filter(Boolean).length;
  const [worse, equal] = [count(3), count(1)];
  expect(worse).toBe(200);
  expect(equal).toBeLessThanOrEqual(10);
});

test('a worker withdraws a canary that is clearly worse', async () => {
  const play = ({ instructions }) => ({ text: 'Hi.', cutOff: instructions.startsWith('Bad') });
  const { harness, logged } = await openAgent(play, { agent: { prompt: 'support' }, canaries: { rollback: true } });
  await harness.prompts.publish('support', 'Good.');
  await harness.prompts.publish('support', 'Bad.', { canary: 0.4 });
  await harness.work({ until: 'idle' });
  for (let session = 0; session < 80; session++) await harness.execute({ input: 'Hi.' });
  expect(await harness.compare('support')).toMatchObject({ worseOn: ['failures'], stable: { failures: { bad: 0 } } });
  await harness.work({ until: 'idle' });
  const { stable, canary } = await harness.prompts.get('support');
  expect([stable, canary]).toEqual([1, undefined]);
  expect(logged.map(({ code }) => code)).toContain('canary_rolled_back');

  // Published again, it is not withdrawn for the runs of its first trial.
  await harness.prompts.publish('support', 'Bad.', { canary: 0.4 });
  await harness.work({ until: 'idle' });
  expect((await harness.prompts.get('support')).canary).toMatchObject({ share: 0.4 });
});

test('tune lowers limits and timeouts, finds repeated reads, and leaves writes alone', async () => {
  const play = byStep(calling('lookup'), 'Here.');
  const { harness } = await openAgent(play, { tools: [testTool('lookup', 'read'), testTool('refund', 'write')] });
  for (let run = 0; run < 30; run++) await harness.execute({ input: 'Look.' });
  await harness.execute({ input: 'Look.', session: 'gone' });
  await harness.sessions.delete('gone');
  const { patch } = await harness.tune();
  expect(patch).toEqual({
    agents: { main: { limits: { steps: 6 } } },
    tools: { lookup: { timeout: expect.any(String), cache: '1m' } },
  });
});
