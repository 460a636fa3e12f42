import { expect, test } from 'vitest';
import { calling, openAgent, openTestHarness } from '../support/harness.ts';
import { onEachStore } from '../support/stores.ts';
import { skippingClock } from './clock.ts';

const [user, agent, DAY_MS] = [{ id: 'ann' }, { memory: true }, 86_400_000];
const lastSent = (model) => JSON.stringify(model.requests.at(-1).messages);

test('a question that is asked day after day recalls the same facts each time', async () => {
  const clock = skippingClock();
  const { harness, model } = await openAgent(() => 'ok', { agent, clock });
  await harness.memory.add({ tier: 'knowledge', text: 'Repairs of a lift take three days, says the caretaker.' });
  await harness.execute({ user, input: 'The lift in Elm Estate broke down.' });
  for (let day = 0; day < 35; day++) {
    clock.skip(DAY_MS);
    await harness.execute({
      user,
      input: 'How long must my elderly mother wait until somebody finally mends the lift?',
    });
    expect(lastSent(model)).toMatch(/three days/);
    expect(lastSent(model)).toMatch(/Elm Estate/);
  }
});

test('a statement is recalled by the question that has the same words', async () => {
  const { harness, model } = await openAgent(() => 'ok', { agent });
  for (const input of ['I am allergic to nuts.', 'Am I allergic to nuts?', 'Am I allergic to nuts?'])
    await harness.execute({ user, input });
  expect(lastSent(model)).toContain('I am allergic to nuts.');
});

onEachStore('forgetting', (newStore) => {
  test('reaches the sessions that recalled it, the message that it came from and its own session', async () => {
    function script({ messages }) {
      const { content } = messages.at(-1);
      if (content.startsWith('My dog')) return calling(['remember', { text: 'Rexford', as: 'dog' }]);
      return JSON.stringify(messages).includes('Rexford') ? 'It is sunny. Your dog is Rexford.' : 'No idea.';
    }
    const store = await newStore();
    const first = await openAgent(script, { agent, store });
    await first.harness.execute({ user, session: 'told', input: 'My dog is called Rexford.' });
    await first.harness.execute({ user, session: 'told', input: 'I live in Leeds.' });
    expect((await first.harness.execute({ user, session: 'asked', input: 'What is my dog called?' })).text).toContain(
      'Rexford',
    );
    expect(await first.harness.memory.forget({ user, field: 'dog' })).toEqual({ forgotten: 1 });
    await first.harness.close();

    const { harness, model } = await openAgent(script, { agent, store });
    await harness.memory.add({ user, field: 'dog', text: 'Bella' });
    for (const session of ['new', 'asked', 'asked', 'told', 'told']) {
      await harness.execute({ user, session, input: 'What is my dog called?' });
      expect(lastSent(model), session).not.toContain('Rexford');
      expect(lastSent(model)).toContain('Bella');
    }
    expect(lastSent(model)).toMatch(/Leeds.*It is sunny/);
  });
});

test('a verified fact outlives the other fields of a profile', async () => {
  const clock = skippingClock();
  const { memory } = (await openTestHarness({}, clock)).harness;
  await memory.add([
    { field: 'name', text: 'Ann', verified: true },
    { field: 'drink', text: 'Tea' },
  ]);
  clock.skip(400 * DAY_MS);
  expect(await memory.list()).toMatchObject([{ text: 'Ann' }]);
});

test.for([
  ['Le café ouvre à midi', 'cafe'],
  ['Die Strasse in Koln', 'Köln'],
  ['Mieszkam w Łodzi', 'lodzi'],
  ['我养了一只小猫', '猫'],
  ['我养了一只猫', '我的猫叫什么'],
  ['저는 고양이를 키웁니다', '고양이가 있나요?'],
  ['우리 집은 서울에 있습니다', '집이 어디예요?'],
  ['땅콩알레르기가 있어요', '땅콩'],
])('"%s" is found by "%s"', async ([text, query]) => {
  const { memory } = (await openTestHarness({})).harness;
  await memory.add([text, '我要去北京', '저는 학생입니다'].map((each, at) => ({ text: each, at: `202${at}-01-01` })));
  expect((await memory.search(query)).map((found) => found.text)).toEqual([text]);
});
