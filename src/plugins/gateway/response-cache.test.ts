import { readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { byStep, calling, openAgent, testTool } from '../../../test/support/harness.ts';
import { describeWith } from '../../../test/support/needs.ts';
import { newSqlite, onEachStore } from '../../../test/support/stores.ts';

/** To this embedder all texts mean the same, so only the other checks can tell questions apart. */
const embedder = { id: 'blind', embed: async (texts) => texts.map(() => Float32Array.of(1)) };
const [ann, bob] = [{ id: 'ann' }, { id: 'bob' }];

async function open(cache, config = {}) {
  let answers = 0;
  const opened = await openAgent(() => `answer ${++answers}`, { agent: { cache }, embedder, ...config });
  return {
    ...opened,
    ask: async (input, task = {}) => (await opened.harness.execute({ input, user: ann, ...task })).text,
  };
}

onEachStore('the response cache', (newStore) => {
  test.for([true, { similarity: 0.9 }])('with %j answers the same user at no cost, and nobody else', async (cache) => {
    const { harness, ask } = await open(cache, { store: await newStore() });
    await ask('Hours?');
    const again = await harness.execute({ input: 'Hours?', user: ann });

    expect(again).toMatchObject({ text: 'answer 1', usage: { inputTokens: 0, cost: 0 } });
    expect(await harness.runs.events(again.id)).toContainEqual(expect.objectContaining({ type: 'model.recalled' }));
    expect([await ask('Hours?', { user: bob }), await ask('Hours?', { user: { ...ann, tenant: 't' } })]).toEqual([
      'answer 2',
      'answer 3',
    ]);
  });

  test('forgets when the time is up, the session is deleted, or the user is erased', async () => {
    const brief = await open({ ttl: 20 }, { store: await newStore() });
    await brief.ask('Hours?');
    await setTimeout(30);
    expect(await brief.ask('Hours?')).toBe('answer 2');

    const { harness, ask } = await open(true, { store: await newStore() });
    await ask('Hours?', { session: 's' });
    await harness.sessions.delete({ session: 's', user: ann });
    expect(await ask('Hours?')).toBe('answer 2');
    await harness.erase(ann);
    expect(await ask('Hours?')).toBe('answer 3');
  });
});

test('it is off by default, and what it stores is sealed', async () => {
  const off = await open(undefined);
  expect([await off.ask('Hours?'), await off.ask('Hours?')]).toEqual(['answer 1', 'answer 2']);

  const store = await newSqlite();
  const { harness, ask } = await open(true, { store });
  await ask('Hours?');
  await harness.close();
  expect(readFileSync(store, 'latin1')).not.toContain('answer 1');
});

test.for([
  ['What are your opening hours?', 'when do you open', true],
  ['Where is order 17?', 'Please tell me where order 17 is', true],
  ['请问怎么退货？', '如何退货', true],
  ['Where is order 17?', 'Where is order 71?', false],
  ['Is 1.5 kg allowed?', 'Is 15 kg allowed?', false],
  ['Book two seats', 'Book three seats', false],
  ['Flights from Paris to Rome', 'Flights from Rome to Paris', false],
  ['Alice owes what?', 'Bob owes what?', false],
  ['Is it refundable?', "Isn't it refundable?", false],
  ['What is 6 + 3?', 'What is 6 - 3?', false],
  ['Is $5 enough?', 'Is €5 enough?', false],
  ['北京的天气', '上海的天气', false],
])('after %j, %j gets the same answer: %s', async ([first, second, isSame]) => {
  const { ask } = await open({ similarity: 0.9 });
  expect((await ask(first)) === (await ask(second))).toBe(isSame);
});

test('similarity holds only for an opening question that used no tool', async () => {
  const { ask } = await open({ similarity: 0.9 });
  await ask('hello', { session: 's' });
  expect(await ask('and then', { session: 's' })).toBe('answer 2');

  let looks = 0;
  const look = testTool('look', 'read', () => `stock ${++looks}`);
  const { harness, model } = await openAgent(byStep(calling('look'), 'In stock.'), {
    tools: [look],
    embedder,
    agent: { cache: { similarity: 0.9 } },
  });
  for (const input of ['in stock', 'any left']) await harness.execute({ input });
  expect([looks, model.requests.length]).toEqual([2, 4]);
});

test('an answer that was refused is not kept, and a failing embedder fails no run', async () => {
  const afterModelOutput = ({ text }) => (text === 'answer 1' ? { refuse: 'No.' } : undefined);
  const broken = { id: 'broken', embed: () => Promise.reject(new Error('Down')) };
  const { ask, logged } = await open({ similarity: 0.9 }, { hooks: { afterModelOutput }, embedder: broken });

  expect([await ask('Hours?'), await ask('Hours?')]).toEqual(['', 'answer 2']);
  expect(logged).toContainEqual(expect.objectContaining({ code: 'cache_failed' }));
});

describeWith(
  'Hugging Face; set LONGREIN_TEST_MODELS=1',
  process.env.LONGREIN_TEST_MODELS,
  'with the local embedder',
  () => {
    test('a rewording gets the kept answer, and another question does not', { timeout: 300_000 }, async () => {
      const { ask } = await open({ similarity: 0.9 }, { embedder: 'local' });
      const answers = [];
      for (const input of ['How do I reset my password?', 'How can I reset my password', 'How do I close my account?'])
        answers.push(await ask(input));
      expect(answers).toEqual(['answer 1', 'answer 1', 'answer 2']);
    });
  },
);
