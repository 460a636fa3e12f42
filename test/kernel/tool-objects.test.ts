import { expect, test } from 'vitest';
import { byStep, calling, openAgent, resultsSeen, testTool } from '../support/harness.ts';

const offered = (model) => model.requests[0].tools.map(({ name }) => name).toSorted();

test("an agent's tools may be objects, whether or not the config lists them", async () => {
  const [pay, ship] = [testTool('pay', 'write'), testTool('ship', 'write')];
  const { harness, model } = await openAgent([calling('ship'), 'Sent.'], {
    tools: [pay, testTool('other', 'read')],
    agent: { tools: [pay, ship, ship] },
  });
  expect(await harness.execute({ input: 'Go' })).toMatchObject({ status: 'completed', text: 'Sent.' });
  expect(offered(model)).toEqual(['pay', 'read_artifact', 'ship']);
  expect(ship.execute).toHaveBeenCalledOnce();
});

test('so may those of a stage', async () => {
  const stages = { only: { tools: [testTool('ship', 'write')] } };
  const { harness, model } = await openAgent(['Done.'], { agent: { stages } });
  await harness.execute({ input: 'Go' });
  expect(offered(model)).toContain('ship');
});

test('a copy that drops the approval is refused, as is a faulty object', async () => {
  const pay = testTool('pay', 'write', undefined, { approval: true });
  await expect(openAgent([], { tools: [pay], agent: { tools: [{ ...pay, approval: false }] } })).rejects.toThrow(
    /"pay"/,
  );
  await expect(openAgent([], { agent: { tools: [{ ...pay, effect: 'wirte' }] } })).rejects.toThrow(
    /agents\.main\.tools\[0\]: effect is wrong/,
  );
});

test("call.harness sees only its user's runs, and cannot act as another or close the harness", async () => {
  const codeOf = (error) => error.code;
  const look = testTool('look', 'read', async (_args, { harness }) => ({
    users: (await harness.runs.list()).map(({ user }) => user.id),
    asOther: await harness.submit({ input: 'Hi', user: { id: 'ana' } }).catch(codeOf),
    closing: await harness.close().catch(codeOf),
  }));
  const script = byStep(calling('look'), 'Done.');
  const { harness, model } = await openAgent(script, { tools: [look] });
  await harness.execute({ input: 'Go', user: { id: 'ana' } });
  await harness.execute({ input: 'Go', user: { id: 'bob' } });
  expect(JSON.parse(resultsSeen(model)[0])).toEqual({ users: ['bob'], asOther: 'forbidden', closing: 'forbidden' });
});
