// What the fleet's worker processes run. Each dispatch of a write, and each verdict on one, is a line of the ledger.
import { appendFileSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineTool } from 'longrein';
import { scriptedModel } from 'longrein/testing';

const { ledger, ...services } = JSON.parse(process.env.FLEET!);
const note = (line: string) => appendFileSync(ledger, `${line} ${process.pid}\n`);

const write = (name: string, more = {}) =>
  defineTool({
    name,
    description: name,
    inputSchema: { type: 'object', properties: { order: { type: 'integer' } }, required: ['order'] },
    effect: 'write',
    timeout: '5s',
    // It honours no idempotency key, so every repeat shows.
    execute: ({ order }) => (note(`dispatched ${name}/${order}`), sleep(40, 'done')),
    ...more,
  });

function reconcile({ order }) {
  if (readFileSync(ledger, 'utf8').includes(`dispatched refund/${order} `)) return { happened: true, result: 'done' };
  note(`not-happened refund/${order}`);
  return { happened: false };
}

const model = scriptedModel(async ({ messages }) => {
  const order = Number(messages[0].content);
  const steps = ['refund', 'notify', ...(order % 10 === 0 ? ['render'] : [])];
  const name = steps[messages.filter(({ role }) => role === 'tool').length];
  await sleep(20);
  return name ? { calls: [{ name, args: { order } }] } : 'Refunded.';
});

export default {
  ...services,
  models: { model },
  tools: [write('refund', { reconcile }), write('notify'), write('render', { tags: ['cpu-heavy'] })],
  agents: { main: { model: 'model', instructions: 'Refund the order.', tools: ['*'] } },
  log: ({ code, message }) => console.error(`${code} ${JSON.stringify(message)}`),
};
