// The seeded histories, with a model that does each errand in one program.
import { beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { scriptedModel } from '../../src/testing/index.ts';
import { CARD, type Errand, itemsOf } from './errand.ts';
import { simulate } from './history.ts';

// SEEDS=10000 runs more, and FIRST_SEED=n SEEDS=1 replays one that failed.
const FIRST_SEED = Number(process.env.FIRST_SEED ?? 1);
const SEEDS = Number(process.env.SEEDS ?? 30);

// Simulated time would race ahead of a real thread, so the engine runs in this one.
vi.mock('../../src/plugins/code/threads.ts', async () => {
  const { Machine } = await import('../../src/plugins/code/machine.ts');
  return {
    warmUp() {},
    connect(listener) {
      const creating = Machine.create();
      let isOpen = true;
      return {
        send: (input) => void creating.then((machine) => isOpen && listener.heard(machine.take(input))),
        close: () => (isOpen = false),
      };
    },
  };
});

vi.mock('./program.ts', async (original) => {
  const { programFor } = await original();
  return {
    programFor(world, node) {
      const config = programFor(world, node);
      const model = scriptedModel(async (request) => {
        world.check(!JSON.stringify(request).includes(CARD), 'a model was sent a card number');
        await node.mayStop();
        return reply(world, request);
      });
      const agents = Object.entries(config.agents).map(([name, agent]) => [
        name,
        { ...agent, model: 'coder', code: true },
      ]);
      return { ...config, models: { coder: model }, agents: Object.fromEntries(agents) };
    },
  };
});

/** It tries each failed call again, as a careless program would. It delegates only once. */
const codeFor = (errand: Errand) => `
  const call = ({ name, op, card, errand }) => errand
    ? tools.ask_helper({ task: JSON.stringify(errand) }).then(() => [])
    : tools[name]({ op, card }).catch(() => tools[name]({ op, card })).then(() => (name === 'look' ? [] : [op]));
  const done = [];
  for (const group of ${JSON.stringify(errand)})
    for (const { value = [] } of await Promise.allSettled(group.map(call))) done.push(...value);
  return 'Did: ' + done.join(' ') + ' .';`;

function reply(world, { messages }) {
  const turn = messages.slice(messages.findLastIndex((message) => message.role === 'user' && !message.note));
  for (const { role, content } of messages.filter((message) => message.role === 'tool' || message.note)) {
    world.check(!content.includes('The program failed'), `the model was told: ${content}`);
    const done = /Did: (.*?) \./.exec(content)?.[1].split(' ').filter(Boolean);
    if (done) world.saw(role === 'tool' ? 'a finished program' : 'a program that outlived its run');
    for (const op of done ?? [])
      world.check(world.happened(op), `a program was told that ${op} happened, and it did not`);
  }
  if (turn.some(({ role }) => role === 'assistant')) return 'All done.';
  const errand = JSON.parse(turn[0].content);
  if (itemsOf(errand).some((item) => item.errand)) world.saw('a program that delegates');
  return { calls: [{ name: 'run_program', args: { code: codeFor(errand) } }] };
}

beforeAll(async () => {
  for (let seed = 1; seed <= 8; seed++) await simulate(seed).then(() => vi.dynamicImportSettled());
});

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'] });
  return () => vi.useRealTimers();
});

test(`${SEEDS} faulty histories with programs repeat no write and lose nothing`, { timeout: 0 }, async () => {
  const covered = new Set();
  for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
    const { violations, seen } = await simulate(seed);
    expect(violations, `seed ${seed}`).toEqual([]);
    vi.clearAllTimers();
    for (const what of seen) covered.add(what);
  }
  const wanted = [
    'a finished program',
    'a program that delegates',
    'a wait for approval',
    'a wait for unknown-outcome',
  ];
  if (SEEDS >= 30) expect([...covered]).toEqual(expect.arrayContaining(wanted));
});
