// The wire examples in the TypeScript client, and the Python checks, with a real server for pytest.
import { expect, test } from 'vitest';
import { createClient } from '../../src/client/index.ts';
import { serveAgent } from '../server/support.ts';
import { byStep, calling, testTool } from '../support/harness.ts';
import { describeWithPython, python } from './environment.ts';
import examples from './wire-examples.json' with { type: 'json' };

test.each(examples)('the TypeScript client: $title', async ({ call, args, exchanges, result, error }) => {
  const sent = [];
  async function fetch(url, { method, headers, body }) {
    const { status, type, json, text } = exchanges[sent.length].response;
    sent.push({ url, method, headers, body: body && JSON.parse(body) });
    return new Response(text ?? JSON.stringify(json), { status, headers: type && { 'content-type': type } });
  }
  const client = createClient({ url: '', token: 't', fetch });
  const stream = (task) => Array.fromAsync(client.stream(task));
  const outcome = { ...client, stream, listWaits: client.waits.list, getRun: client.runs.get }[call](...args);
  const settled = await outcome.catch((thrown) => thrown);
  expect(settled).toMatchObject(error ?? result);
  expect(sent).toMatchObject(exchanges.map(({ request }) => request));
});

describeWithPython('The Python package', () => {
  const sources = ['src', 'tests', '../examples/python-analyst'];

  test('passes ruff', async () => {
    const settings = ['--config', 'pyproject.toml', ...sources];
    expect(await python(['-m', 'ruff', 'check', ...settings])).toContain('All checks passed');
    expect(await python(['-m', 'ruff', 'format', '--check', ...settings])).toContain('already formatted');
  });

  test('passes mypy --strict', { timeout: 240_000 }, async () => {
    expect(await python(['-m', 'mypy', '--strict', ...sources])).toContain('Success');
  });

  test('passes pytest', async () => {
    const execute = async (_args, call) => (await call.artifacts.put({ name: 'receipt.txt', data: 'Paid: 5 €' })).id;
    const { url, harness } = await serveAgent(byStep(calling('refund'), 'Paid.'), {
      tools: [testTool('refund', 'write', execute, { approval: { self: true } })],
      roles: { admin: ['*'] },
    });
    const token = await harness.token({ id: 'sam', roles: ['admin'] });
    const printed = await python(['-m', 'pytest', '-q'], { LONGREIN_TEST_URL: url, LONGREIN_TEST_TOKEN: token });
    expect(printed).toMatch(/\d+ passed in/);
  });
});
