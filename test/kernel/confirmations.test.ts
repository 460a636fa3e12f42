import { definePlugin } from 'longrein';
import { expect, test } from 'vitest';
import { byStep, calling, openAgent, resultsSeen, testTool } from '../support/harness.ts';

const roles = { staff: ['waits:decide'] };
const [ann, sam] = [{ id: 'ann' }, { id: 'sam', roles: ['staff'] }];
const YES = { action: 'approve' } as const;

const doubting = definePlugin({
  name: 'doubting',
  configure: () => ({
    start: () => ({
      middleware: {
        admit: (_scope, _call, admitted) => ({ ...admitted, confirm: { message: 'Sure?', details: { from: 'mail' } } }),
      },
    }),
  }),
});

async function open(approval, config = {}) {
  const tool = testTool('pay', 'write', undefined, { approval });
  const opened = await openAgent(byStep(calling('pay'), 'Done.'), { tools: [tool], roles, ...config });
  return { ...opened, paid: () => tool.execute.mock.calls.length };
}

test('only the user confirms, needs no permission, and cannot edit the call', async () => {
  const { harness, paid } = await open({ confirm: true });
  const [wait] = (await harness.execute({ input: 'Pay', user: ann })).waits;
  expect(wait).toMatchObject({ kind: 'approval', confirm: 'user' });
  await expect(harness.as(sam).decide(wait.id, YES)).rejects.toMatchObject({ code: 'forbidden' });
  await expect(harness.as(ann).decide(wait.id, { ...YES, args: {} })).rejects.toMatchObject({
    code: 'invalid_decision',
  });
  expect([(await harness.as(ann).decide(wait.id, YES)).text, paid()]).toEqual(['Done.', 1]);
});

test('the model learns that the user said no', async () => {
  const { harness, model, paid } = await open({ confirm: true });
  const [wait] = (await harness.execute({ input: 'Pay', user: ann })).waits;
  await harness.as(ann).decide(wait.id, { action: 'deny' });
  expect([resultsSeen(model), paid()]).toEqual([['Not run: the user did not confirm this call.'], 0]);
});

test("middleware's confirmation shows its details, and does not replace the approval", async () => {
  const { harness, paid } = await open(true, { plugins: [doubting] });
  const [first] = (await harness.execute({ input: 'Pay', user: ann })).waits;
  expect(first).toMatchObject({ confirm: 'user', message: 'Sure?', details: { from: 'mail' } });
  const [second] = (await harness.as(ann).decide(first.id, YES)).waits;
  await expect(harness.as(ann).decide(second.id, YES)).rejects.toMatchObject({ code: 'forbidden' });
  expect(paid()).toBe(0);
  expect([(await harness.as(sam).decide(second.id, YES)).text, paid()]).toEqual(['Done.', 1]);
});

test('a run that an event started asks staff', async () => {
  const { harness, paid } = await open({ confirm: true }, { events: { due: [{ user: ann }] } });
  await harness.emit({ type: 'due', data: {} });
  await harness.work({ until: 'idle' });
  const [wait] = await harness.waits.list();
  expect(wait).toMatchObject({ confirm: 'staff' });
  await expect(harness.as(ann).decide(wait.id, YES)).rejects.toMatchObject({ code: 'forbidden' });
  await harness.as(sam).decide(wait.id, YES);
  expect(paid()).toBe(1);
});

test.each([
  [true, 0],
  [{ self: true }, 1],
])('with the approval %j, staff who approve their own call run it %i times', async (approval, times) => {
  const { harness, paid } = await open(approval);
  const [wait] = (await harness.execute({ input: 'Pay', user: sam })).waits;
  await harness
    .as(sam)
    .decide(wait.id, YES)
    .catch(() => {});
  expect(paid()).toBe(times);
});
