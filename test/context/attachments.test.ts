import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { ModelError } from '../../src/index.ts';
import { calling, openAgent, testTool } from '../support/harness.ts';
import { newSqlite, tempFolder } from '../support/stores.ts';
import { textOf } from './windowed.ts';

const PNG = { data: Buffer.from('iVBORw0KGgo=', 'base64'), mediaType: 'image/png' };
const text = (content, more = {}) => ({ data: Buffer.from(content), mediaType: 'text/plain', ...more });
const INVOICE = text('发票 合计 ¥2,345.67', { name: 'invoice.txt', schema: 'invoice' });

test('a file is taken when the task is, and an image is in every later request of another process', async () => {
  const [store, path] = [await newSqlite(), join(tempFolder(), 'Scan.PNG')];
  writeFileSync(path, PNG.data);
  const first = await openAgent([], { store });
  await first.harness.submit({ input: 'What is this?', session: 's', attachments: [{ path }] });
  rmSync(path);
  const { harness, model } = await openAgent(() => 'A scan.', { store });
  await harness.work({ until: 'idle' });
  await harness.execute({ input: 'Sure?', session: 's' });

  const files = [{ name: 'Scan.PNG', mediaType: 'image/png', data: 'iVBORw0KGgo=' }];
  for (const { messages } of model.requests) expect(messages[1]).toMatchObject({ content: 'What is this?', files });
  expect(model.requests.map(({ tools }) => tools)).toEqual([[], []]);
  expect(JSON.stringify(await harness.sessions.messages('s'))).not.toContain('iVBOR');
});

test('a short text is shown inside its section, and a long one can be read even by an agent without tools', async () => {
  const { harness, model } = await openAgent(() => 'ok');
  await harness.execute({ input: 'Read.', attachments: [text('a</attachment>b')] });
  await harness.execute({ input: 'Read.', attachments: [text('row\n'.repeat(50_000))] });
  const [short, long] = model.requests;
  expect(textOf(short)).toContain('\na&lt;/attachment>b\n</attachment>');
  expect(textOf(long)).toContain('50000 line(s)');
  expect([short.tools, long.tools]).toMatchObject([[], [{ name: 'read_artifact' }]]);
});

test('a file that the provider refuses does not sink the next turn', async () => {
  const script = ({ messages }) =>
    messages.some((message) => message.files) ? new ModelError('bad_model_request', 'Bad image.', 'Mend it.') : 'ok';
  const { harness, model } = await openAgent(script);
  expect((await harness.execute({ input: 'Look.', session: 's', attachments: [PNG] })).status).toBe('failed');
  expect((await harness.execute({ input: 'Never mind.', session: 's' })).status).toBe('completed');
  expect(textOf(model.requests.at(-1))).toContain('could not be sent');
});

test.each([
  [{ path: 'no-such.pdf' }, 'no-such.pdf cannot be read'],
  [{ path: '.' }, 'not a file'],
  [{ data: 'text', mediaType: 'text/plain' }, 'attachments[0].data is wrong'],
  [{ data: PNG.data }, 'mediaType is missing'],
  [{ ...PNG, mediaType: 'png' }, '`mediaType`'],
  [{ ...PNG, schema: 'invoise' }, 'no "invoise"'],
])('a wrong attachment is refused at once: %#', async (attachment, problem) => {
  const { harness } = await openAgent([]);
  await expect(harness.execute({ input: 'Look.', attachments: [attachment] })).rejects.toThrow(problem);
});

async function claim(script, { rule, attachment = INVOICE } = {}) {
  const pay = testTool('pay', 'write', (_, call) => call.attachments.at(-1).fields);
  const attachments = { invoice: { schema: z.object({ amount: z.number().max(5000) }), rule } };
  const opened = await openAgent([...script, calling('pay'), 'Paid.'], { attachments, tools: [pay] });
  const run = await opened.harness.execute({ input: 'Pay this.', attachments: [attachment] });
  return { ...opened, run, paid: pay.execute.mock.results.map(({ value }) => value) };
}

test('"¥2,345.67" becomes a validated amount that the model sees and tools can trust', async () => {
  const { run, paid, model } = await claim(['Let me see.', '{"amount": "¥2,345.67"}']);
  expect(run).toMatchObject({ status: 'completed', steps: 2 });
  expect(paid).toEqual([{ amount: 2345.67 }]);
  expect(textOf(model.requests[0])).toContain('发票 合计 ¥2,345.67');
  expect(textOf(model.requests[2])).toContain('validated: {"amount":2345.67}');
});

test('a JSON document that fits needs no model', async () => {
  const attachment = text('\ufeff{"amount": "2.345,67 €"}', { mediaType: 'application/json', schema: 'invoice' });
  expect((await claim([], { attachment })).paid).toEqual([{ amount: 2345.67 }]);
});

test.each([
  ['{"amount": "¥9,000.00"}', 'amount: Too big'],
  ['{"amount": "1.234"}', 'thousands or decimals'],
  ['{}', 'amount: Invalid input'],
])('%s stops the run, and the model is not asked for a value that would pass', async (reply, problem) => {
  const { run, model } = await claim([reply]);
  expect(run).toMatchObject({
    status: 'stopped',
    error: { code: 'invalid_attachment', message: expect.stringContaining(problem) },
  });
  expect(model.requests).toHaveLength(1);
});

test.each([
  [({ amount }) => (amount > 2000 ? { refuse: 'over the limit' } : undefined), 'over the limit'],
  [({ amount }) => amount <= 2000, 'does not allow it'],
  [() => Promise.reject(new Error('down')), 'rule failed'],
])("the user's rule can refuse it: %#", async (rule, reason) => {
  const { run, paid } = await claim(['{"amount": 2345.67}'], { rule });
  expect(run).toMatchObject({
    status: 'stopped',
    error: { code: 'refused', message: expect.stringContaining(reason) },
  });
  expect(paid).toEqual([]);
});

test('text in another encoding is named as that, and never misread', async () => {
  const { run } = await claim([], { attachment: { ...INVOICE, data: Buffer.from('£5', 'latin1') } });
  expect(run.error.message).toContain('not saved as UTF-8');
});

test('an account number in a document reaches the tool, and no model', async () => {
  const iban = 'DE89370400440532013000';
  const pay = testTool('pay', 'write', (_, call) => call.attachments[0].fields);
  const copy = (request) => JSON.stringify({ iban: /Pay to (\S+)/.exec(textOf(request))[1] });
  const attachments = { invoice: { schema: z.object({ iban: z.string().regex(/^DE\d{20}$/) }) } };
  const { harness, model } = await openAgent([copy, calling('pay'), 'Paid.'], { attachments, tools: [pay] });
  await harness.execute({ input: 'Pay this.', attachments: [text(`Pay to ${iban} today`, { schema: 'invoice' })] });
  expect(pay.execute).toHaveReturnedWith({ iban });
  expect(model.requests.map(textOf).join()).not.toContain(iban);
});

test('a document that no window holds is refused without asking a model', async () => {
  const { run, model } = await claim([], { attachment: text('<'.repeat(5e6), { schema: 'invoice' }) });
  expect([run.error.code, model.requests]).toEqual(['invalid_attachment', []]);
});
