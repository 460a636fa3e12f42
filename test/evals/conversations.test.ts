import { expect, test, vi } from 'vitest';
import { calling, openAgent, testTool } from '../support/harness.ts';

const ANA = { id: 'ana' };

async function openDesk() {
  const pay = testTool('pay', 'write', undefined, { approval: true });
  const hooks = { onWait: vi.fn(), onReply: vi.fn(), onTaskComplete: vi.fn() };
  const script = ({ messages }) => {
    const { role, content } = messages.at(-1);
    if (role === 'tool') return `Result: ${content}`;
    return content.includes('Pay') ? calling(['pay', { id: '7' }]) : `Read: ${JSON.stringify(messages)}`;
  };
  return { ...(await openAgent(script, { tools: [pay], hooks })), pay, hooks };
}

test('a case has several turns, attachments and decisions, and each turn has its own checks', async () => {
  const { harness, pay } = await openDesk();
  const attachments = [{ data: Buffer.from('Total: 12 euros'), mediaType: 'text/plain', name: 'bill.txt' }];
  const { cases } = await harness.evals.run([
    {
      results: { pay: 'receipt 9' },
      turns: ['Hello.', { input: 'Pay it.', expect: { status: 'waiting' } }, { decide: 'approve' }],
      expect: { contains: 'receipt 9', calls: 'pay' },
    },
    { turns: ['Hello.', { input: 'My bill.', attachments }], expect: { contains: '12 euros' } },
    { input: 'Hello', turns: [{ input: 'Again', expect: { contains: 'refund' } }, { decide: 'approve' }] },
  ]);

  expect(cases.map(({ trials }) => trials[0].faults)).toEqual([
    [],
    [],
    ['Turn 2: The answer lacks "refund".', 'Turn 3: There is nothing to approve.'],
  ]);
  expect(pay.execute).not.toHaveBeenCalled();
  await expect(harness.evals.run([{ turns: [{ decide: 'deny' }] }])).rejects.toThrow('start with a message');
});

test('evals and forks tell nobody, and show in no list of a customer, no total and no ledger', async () => {
  const { harness, hooks } = await openDesk();
  const real = await harness.execute({ input: 'Pay it.', user: ANA });
  await harness.work({ until: 'idle' });
  vi.clearAllMocks();

  await harness.fork(real.id);
  await harness.evals.run([
    { user: ANA, input: 'Pay it.' },
    { user: ANA, turns: ['Pay it.', { decide: 'approve' }] },
  ]);
  await harness.work({ until: 'idle' });

  for (const hook of Object.values(hooks)) expect(hook).not.toHaveBeenCalled();
  const ana = harness.as(ANA);
  expect(await harness.waits.list({ limit: 1 })).toMatchObject([{ runId: real.id }]);
  expect(await ana.runs.list({ limit: 1 })).toMatchObject([{ id: real.id }]);
  expect(await ana.sessions.list()).toMatchObject([{ session: real.session }]);
  expect([await harness.usage(), await harness.effects.list()]).toEqual([[], []]);
  await expect(ana.execute({ input: 'Hi', session: 'rehearsal_free' })).rejects.toMatchObject({ code: 'forbidden' });
});
