import { expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import {
  byStep,
  calling,
  openAgent,
  openTestHarness,
  OPERATOR,
  resultsSeen,
  testTool,
} from '../../../test/support/harness.ts';
import { onEachStore } from '../../../test/support/stores.ts';
import { defineWorkflow, ToolError } from '../../index.ts';
import { scriptedModel } from '../../testing/index.ts';
import { Scanner } from './detection/scanner.ts';

const CARD = '4111 1111 1111 1111';
const OTHER_CARD = '5555555555554444';
const [ann, bob, staff] = [{ id: 'ann' }, { id: 'bob' }, { id: 'sam', roles: ['staff'] }];
const roles = { staff: ['waits:decide', 'runs:read'] };

const placeholdersIn = (data) => JSON.stringify(data).match(/\[[A-Z-]+(?:_\w{4})?#[a-z]{8}\]/g) ?? [];
const seen = ({ messages }) => placeholdersIn(messages.filter(({ role }) => role !== 'assistant')).at(-1);
/** As `byStep`, with replies made from the latest placeholder that the model was shown. */
const withPlaceholder =
  (...replies) =>
  (request) => {
    const reply = byStep(...replies)(request);
    return typeof reply === 'function' ? reply(seen(request)) : reply;
  };
const toolOf = (name, shape, more = {}, execute = () => 'done') =>
  testTool(name, 'write', execute, { inputSchema: z.object(shape), ...more });
const argsOf = (tool) => tool.execute.mock.calls.map(([args]) => args);
const lookup = (result = { card: OTHER_CARD }, more = {}) => testTool('lookup', 'read', () => result, more);

onEachStore('masking', (newStore) => {
  test('the model sees a placeholder and the tool the value, also after a restart and an edited approval', async () => {
    const store = await newStore();
    const pay = toolOf('pay', { card: z.string(), amount: z.number() }, { approval: true });
    const script = withPlaceholder(
      (card) => calling(['pay', { card, amount: 5 }]),
      (card) => `Paid with ${card}.`,
    );
    const onWait = vi.fn();
    const first = await openAgent(script, { store, roles, tools: [pay], hooks: { onWait } });
    const { id, waits } = await first.harness.execute({ input: `Pay with ${CARD}`, user: ann, session: 's' });
    expect(waits[0].args).toEqual({ card: '***1111', amount: 5 });
    expect(onWait.mock.calls[0][0].wait.args.card).toBe('***1111');
    await first.harness.close();

    const { harness, model } = await openAgent(script, { store, roles, tools: [pay] });
    const args = { ...waits[0].args, amount: 4 };
    const decided = await harness.as(staff).decide(waits[0].id, { action: 'approve', args });
    expect(argsOf(pay)).toEqual([{ card: CARD, amount: 4 }]);
    expect(JSON.stringify([first.model.requests, model.requests])).not.toContain('4111');
    expect(model.requests[0].messages[0]).toEqual(first.model.requests[0].messages[0]);

    expect(decided).toMatchObject({ input: 'Pay with ***1111', text: 'Paid with ***1111.' });
    expect(await harness.as(ann).runs.get(id)).toMatchObject({ input: `Pay with ${CARD}`, text: `Paid with ${CARD}.` });
    expect((await harness.sessions.messages('s', { user: ann })).at(-1).content).toBe(`Paid with ${CARD}.`);
    const forStaff = [
      await harness.runs.list(),
      await harness.runs.events(id),
      await harness.as(staff).runs.events(id),
    ];
    expect(JSON.stringify(forStaff)).not.toContain('4111 ');
  });
});

test('a placeholder is stable for one user, and means nothing to another or in typed text', async () => {
  const pay = toolOf('pay', { card: z.string() });
  let stolen;
  const { harness, model } = await openAgent(
    (request) => (stolen ? byStep(calling(['pay', { card: stolen }]), 'No.')(request) : 'Noted.'),
    { tools: [pay] },
  );
  await harness.execute({ input: CARD, user: ann, session: 's' });
  await harness.execute({ input: '４１１１-1111-1111-1111', user: ann });
  await harness.execute({ input: CARD, user: bob });
  const [first, second, bobs] = model.requests.map(seen);
  expect([second === first, bobs === first]).toEqual([true, false]);

  await harness.execute({ input: `Use ${first}`, user: ann, session: 's' });
  expect(model.requests.at(-1).messages.at(-1).content).toBe(`Use [~${first.slice(1)}`);

  stolen = first;
  const run = await harness.execute({ input: `Use ${first}`, user: bob });
  expect(pay.execute).not.toHaveBeenCalled();
  expect(resultsSeen(model)[0]).toMatch(/stands for no value/);
  expect(await harness.runs.events(run.id)).toContainEqual(
    expect.objectContaining({ guardrail: 'placeholder', verdict: 'block' }),
  );
});

test('inside a text, a placeholder is swapped back only where `reveal` says', async () => {
  const save = toolOf('save', { note: z.string().optional(), memo: z.string().optional() }, { reveal: ['memo'] });
  const { harness, model } = await openAgent(
    withPlaceholder((card) => calling(['save', { note: `is ${card}` }], ['save', { memo: `is ${card}` }]), 'Done.'),
    { tools: [save] },
  );
  await harness.execute({ input: CARD });
  expect(resultsSeen(model)[0]).toMatch(/placeholder in "note" must be a whole argument/);
  expect(argsOf(save)).toEqual([{ memo: `is ${CARD}` }]);
});

test('text that is no placeholder passes, and stars in place of a value do not', async () => {
  const save = toolOf('save', { note: z.string() });
  const notes = ['[card] [card_type] gift_card_1111, CARD #12, ending in 1111', '**** 1111', 'CARD_1111'];
  const { harness } = await openAgent([calling(...notes.map((note) => ['save', { note }])), 'Done.'], {
    tools: [save],
  });
  await harness.execute({ input: CARD });
  expect(argsOf(save)).toEqual([{ note: notes[0] }]);
});

test('a value is given in the form that the schema takes, also through arguments that need repair', async () => {
  const [digits, number] = [
    toolOf('digits', { card: z.string().regex(/^\d+$/) }),
    toolOf('number', { card: z.number() }),
  ];
  const { harness } = await openAgent(
    withPlaceholder((card) => calling(['digits', { card }], ['number', `{'card': '${card.slice(1, -1)}',}`]), 'Done.'),
    { tools: [digits, number] },
  );
  await harness.execute({ input: CARD });
  expect([argsOf(digits), argsOf(number)]).toEqual([[{ card: '4111111111111111' }], [{ card: 4111111111111111 }]]);
});

test('an outgoing call is refused, unless the field and the kind are revealed', async () => {
  const shape = { to: z.string(), subject: z.string(), body: z.string() };
  const mail = toolOf('mail', shape, { outgoing: true, reveal: { to: 'email' } });
  const { harness, model } = await openAgent(
    (request) => {
      const [to, card] = placeholdersIn(request.messages[0]);
      const calls = [
        { to, subject: card, body: '' },
        { to, subject: '', body: `Use ${OTHER_CARD}` },
        { to: card, subject: '', body: '' },
        { to, subject: '', body: 'Your card ***1111' },
      ];
      return byStep(calling(...calls.map((args) => ['mail', args])), 'Sent.')(request);
    },
    { tools: [mail], pii: { email: true } },
  );
  await harness.execute({ input: `Mail ann@example.com about ${CARD}` });
  expect(argsOf(mail)).toEqual([{ to: 'ann@example.com', subject: '', body: 'Your card ***1111' }]);
  expect(resultsSeen(model).slice(0, 3)).toEqual(
    ['subject', 'body', 'to'].map((field) => expect.stringMatching(`^Not run: .*"${field}".*reveal`)),
  );
});

test('a stream shows the user what they typed, and of other values only the end, wherever it is cut', async () => {
  const scripted = scriptedModel(
    withPlaceholder(calling('lookup'), (card) => ({
      text: `${card}, ${placeholdersIn(scripted.requests[0])[0]}, 536-22-1234.`,
    })),
  );
  const byLetter = {
    generate: (request, call) =>
      scripted.generate(request, {
        ...call,
        onDelta: ({ type, text }) => Array.from(text, (letter) => call.onDelta({ type, text: letter })),
      }),
  };
  const agents = { main: { model: 'm', instructions: 'Help.', tools: ['lookup'] } };
  const { harness } = await openTestHarness({ models: { m: byLetter }, tools: [lookup()], agents });
  const events = await Array.fromAsync(harness.stream({ input: `Mine is ${CARD}`, user: ann }));
  const text = events.flatMap((event) => (event.type === 'text.delta' ? event.text : [])).join('');
  expect(text).toBe(`***4444, ${CARD}, ***1234.`);
  expect(events.at(-1).run.text).toBe(text);
  expect(events.find(({ type }) => type === 'tool.finished').result).toBe('{"card":"***4444"}');
  expect(events.filter(({ type }) => type === 'run.finished')).toHaveLength(1);
});

test('marked fields are masked whatever they hold, and stay so where a tool repeats them', async () => {
  const person = z.object({ name: z.string(), passport: z.string().meta({ sensitive: true }) });
  const result = { people: [{ name: 'Ann', passport: 'X9Q2KD71' }], extra: { born: 1970 } };
  const outputSchema = z.object({ people: z.array(person), extra: z.unknown() });
  const book = toolOf('book', { passport: z.string() }, {}, ({ passport }) => {
    throw new ToolError(`${passport} has expired`);
  });
  const { harness, model } = await openAgent(
    (request) =>
      byStep(
        calling('lookup'),
        calling(['book', { passport: placeholdersIn(request.messages)[0] }]),
        'Sorry.',
      )(request),
    { tools: [lookup(result, { outputSchema, sensitive: ['born'] }), book] },
  );
  const stream = harness.stream({ input: 'Book it' });
  const events = await Array.fromAsync(stream);
  expect(argsOf(book)).toEqual([{ passport: 'X9Q2KD71' }]);
  expect(JSON.parse(resultsSeen(model)[0])).toEqual({
    people: [{ name: 'Ann', passport: expect.stringMatching(/^\[FIELD#/) }],
    extra: { born: expect.stringMatching(/^\[FIELD#/) },
  });
  expect(JSON.stringify([model.requests, events, await harness.runs.events(stream.runId)])).not.toContain('X9Q2KD71');
});

test('logs, errors, instructions and the completion hook hold no raw value', async () => {
  const failing = testTool('check', 'read', ({ id }) => {
    throw Object.assign(new Error(`no ${id}`, { cause: new Error(OTHER_CARD) }), { request: { id } });
  });
  const onTaskComplete = vi.fn();
  const { harness, model, logged } = await openAgent(
    withPlaceholder((id) => calling(['check', { id }]), new Error(`bad ${OTHER_CARD}`)),
    { tools: [failing], hooks: { onTaskComplete }, agent: { instructions: `Their card is ${OTHER_CARD}.` } },
  );
  const run = await harness.execute({ input: 'My SSN is 536221234' });
  expect(run.error.message).toBe('bad ***4444');
  expect(logged[0]).toMatchObject({ message: 'check threw: no ***1234', error: { cause: { message: '***4444' } } });
  const everything = [
    logged,
    logged.map(({ error }) => error?.stack),
    model.requests,
    onTaskComplete.mock.calls[0][0].result,
  ];
  expect(JSON.stringify(everything)).not.toMatch(/536221234|55555555/);
});

test('the journal names the kinds that a call touched', async () => {
  const { harness } = await openAgent(
    withPlaceholder((id) => calling(['lookup', { id }]), 'Done.'),
    { tools: [lookup()] },
  );
  const run = await harness.execute({ input: '身份证11010519491231002X' });
  expect((await harness.runs.events(run.id)).filter(({ type }) => type === 'pii.touched')).toMatchObject([
    { callId: 'call_1', in: 'arguments', kinds: ['cn-id'] },
    { callId: 'call_1', in: 'result', kinds: ['card'] },
  ]);
});

test('placeholders work across delegation, and a child shows its user no value that they did not type', async () => {
  const pay = toolOf('pay', { card: z.string() });
  const models = {
    boss: scriptedModel(
      withPlaceholder(
        calling('lookup'),
        (card) => calling(['ask_clerk', { task: `Swap ${card}` }]),
        (card) => calling(['pay', { card }]),
        'Done.',
      ),
    ),
    clerk: scriptedModel(
      withPlaceholder(
        (card) => calling(['swap', { card }]),
        (card) => `Use ${card}`,
      ),
    ),
  };
  const swap = toolOf('swap', { card: z.string() }, {}, () => `The new one is ${CARD}`);
  const agents = {
    boss: { model: 'boss', instructions: 'Lead.', tools: ['lookup', 'pay'], agents: ['clerk'] },
    clerk: { model: 'clerk', instructions: 'Swap.', tools: ['swap'] },
  };
  const { harness } = await openTestHarness({ models, agents, tools: [lookup(), pay, swap] });
  await harness.execute({ agent: 'boss', input: 'Go', user: ann });
  expect([argsOf(swap), argsOf(pay)]).toEqual([[{ card: OTHER_CARD }], [{ card: CARD }]]);
  const everything = [models.boss.requests, models.clerk.requests, await harness.as(ann).runs.list()];
  expect(JSON.stringify(everything)).not.toMatch(/4111 |55555555/);
  expect(await harness.as(ann).runs.list({ agent: 'clerk' })).toMatchObject([{ input: 'Swap ***4444' }]);
});

test("a workflow's code gets the real values, and people do not", async () => {
  const run = async (flow, input) => ({ input, card: await flow.step('read', () => OTHER_CARD, { effect: 'read' }) });
  const { harness } = await openTestHarness({ workflows: [defineWorkflow({ name: 'w', run })] });
  const { id, output } = await harness.execute({ workflow: 'w', input: CARD });
  expect(output).toEqual({ input: CARD, card: OTHER_CARD });
  expect((await harness.runs.get(id)).output).toEqual({ input: '***1111', card: '***4444' });
});

test('each request extends the same list of messages', async () => {
  const lists = new Set();
  const scripted = scriptedModel(byStep(calling('lookup'), calling(['lookup', { id: '2' }]), 'Done.'));
  const model = { generate: (request, call) => (lists.add(request.messages), scripted.generate(request, call)) };
  const agents = { main: { model: 'm', instructions: 'Help.', tools: ['lookup'] } };
  const { harness } = await openTestHarness({ models: { m: model }, tools: [lookup()], agents });
  await harness.execute({ input: CARD });
  expect([scripted.requests.length, lists.size]).toEqual([3, 1]);
});

test('`pii` takes patterns and public values, and can be turned off', async () => {
  const input = `E-1234567890 pays ${CARD}`;
  const own = await openAgent(['Ok.'], { pii: { patterns: { 'staff-id': 'E-\\d+' }, allow: ['4111111111111111'] } });
  await own.harness.execute({ input });
  expect(own.model.requests[0].messages[0].content).toMatch(/^\[STAFF-ID_7890#[a-z]{8}\] pays 4111 1111 1111 1111$/);
  const off = await openAgent(['Ok.'], { pii: false });
  await off.harness.execute({ input });
  expect(off.model.requests[0].messages[0].content).toBe(input);
  await expect(openAgent([], { pii: { patterns: { bad: '(' } } })).rejects.toThrow(/regular expression/);
});

test('an operator who decides sees short forms in the live events', async () => {
  const pay = toolOf('pay', { card: z.string() }, { approval: true });
  const { harness } = await openAgent(
    withPlaceholder(
      (card) => calling(['pay', { card }]),
      (card) => `Paid ${card}`,
    ),
    { tools: [pay] },
  );
  const { waits } = await harness.execute({ input: CARD, user: ann });
  const events = [];
  await harness.decide(waits[0].id, { action: 'approve', ...OPERATOR }, { onEvent: (event) => events.push(event) });
  expect(events).toContainEqual({ type: 'text.delta', text: '***1111' });
  expect(JSON.stringify(events)).not.toContain('4111 ');
});

test('a large result is stored whole, and the model reads no value from it, by parts or by search', async () => {
  const rows = Array.from({ length: 4000 }, (_, index) => `row ${index} has ${OTHER_CARD}`).join('\n');
  const idIn = ({ messages }) => /\bart\w*_\w{12,}/.exec(JSON.stringify(messages))[0];
  const read = (request) =>
    calling(
      ['read_artifact', { id: idIn(request), part: 2 }],
      ['read_artifact', { id: idIn(request), search: 'has 55' }],
    );
  const { harness, model } = await openAgent([calling('lookup'), read, 'Done.'], { tools: [lookup(rows)] });
  const run = await harness.execute({ input: 'Look' });
  expect(resultsSeen(model).map((result) => result.includes('[CARD_4444#'))).toEqual([true, true, false]);
  expect(JSON.stringify(model.requests)).not.toContain('5555');
  expect(await harness.runs.events(run.id)).toContainEqual(
    expect.objectContaining({ type: 'pii.touched', kinds: ['card'] }),
  );
});

test('a direct call gets and gives real values, and its error is masked', async () => {
  const failing = testTool('check', 'read', ({ id }) => Promise.reject(new ToolError(`no ${id}`)));
  const { harness } = await openTestHarness({ tools: [lookup(), failing] });
  expect(await harness.tools.call('lookup', {})).toEqual({ card: OTHER_CARD });
  await expect(harness.tools.call('check', { id: CARD })).rejects.toThrow(/no \*{3}1111/);
});

test('structured output holds the real values, and goes back to the model while it has one that the user may not see', async () => {
  const outputSchema = z.object({ card: z.string(), year: z.string() });
  const answer = (pick) => (request) =>
    JSON.stringify({ card: pick(...placeholdersIn(request.messages)), year: 'in 1970' });
  const script = [calling('lookup'), answer((_, other) => other), answer((mine) => `9${mine}`), answer((mine) => mine)];
  const tools = [lookup({ card: OTHER_CARD, born: 1970 }, { sensitive: ['born'] })];
  const { harness, model } = await openAgent(script, { tools, roles, agent: { outputSchema } });
  const { id, output } = await harness.execute({ input: CARD });
  expect(output).toEqual({ card: CARD, year: 'in 1970' });
  expect(model.requests.slice(2).map(({ messages }) => messages.at(-1).content)).toEqual([
    expect.stringContaining('"card" stands for a value that the user may not see'),
    expect.stringContaining('"card" is joined to other'),
  ]);
  expect((await harness.runs.get(id)).output).toEqual(output);
  const forOthers = [await harness.as(staff).runs.get(id), ...(await harness.runs.list())];
  expect(forOthers.map((run) => run.output.card)).toEqual(['***1111', '***1111']);
});

test("a user sees the static instructions' account, but not their card, and nothing of a function's", async () => {
  const IBAN = 'DE89 3704 0044 0532 0130 00';
  const text = `Pay to ${IBAN}. Our card is ${OTHER_CARD}.`;
  const answerUnder = async (instructions, config = {}) => {
    const { harness } = await openAgent((request) => placeholdersIn(request.instructions).join(' '), {
      agent: { instructions },
      ...config,
    });
    return (await harness.execute({ input: 'Where?', user: ann })).text;
  };
  expect(await answerUnder(text)).toBe(`${IBAN} ***4444`);
  expect(await answerUnder('Help.', { prompts: { global: text } })).toBe(`${IBAN} ***4444`);
  expect(await answerUnder(() => text)).toBe('***3000 ***4444');
});

test("a value that the model reads from an attached picture is the user's own", async () => {
  const { harness } = await openAgent([JSON.stringify({ card: CARD })], {
    agent: { outputSchema: z.object({ card: z.string() }) },
  });
  const attachments = [{ data: Buffer.from('picture'), mediaType: 'image/png' }];
  expect((await harness.execute({ input: 'Read it.', attachments })).output).toEqual({ card: CARD });
});

onEachStore('requests', (newStore) => {
  test('each extends the one before, and another worker scans only what is new or had a value', async () => {
    const store = await newStore();
    const filler = (turn) => `Turn ${turn}. ${'Nothing to hide. '.repeat(1000)}`;
    const inputs = [filler(1), 'It is 536221234.', filler(3), filler(4), 'That is my SSN 536221234.', 'Thanks.'];
    const swap = vi.spyOn(Scanner.prototype, 'swap');
    onTestFinished(() => swap.mockRestore());
    const requests = [];
    for (const input of inputs) {
      const { harness, model } = await openAgent(['Noted.'], { store });
      swap.mockClear();
      await harness.execute({ input, user: ann, session: 's' });
      requests.push(...model.requests);
      await harness.close();
    }
    expect(swap.mock.calls.filter(([text]) => text.startsWith('Turn'))).toEqual([]);
    for (const [at, { instructions, messages }] of requests.entries()) {
      expect(instructions).toBe('Help.');
      expect(requests.at(-1).messages.slice(0, messages.length), `request ${at}`).toEqual(messages);
    }
    expect(requests.at(-1).messages.at(-3).content).toMatch(
      /^That is my SSN \[US-SSN_1234#\w+\]\.\s+Sensitive values appear/,
    );

    const stricter = await openAgent(['Noted.'], { store, pii: { patterns: { turn: 'Turn \\d' } } });
    await stricter.harness.execute({ input: 'More.', user: ann, session: 's' });
    expect(JSON.stringify(stricter.model.requests)).not.toContain('Turn 1');
  });
});
