import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { chatServer, delta, sse, streamOf, wireCall } from '../support/chat-server.ts';
import { project } from '../support/cli.ts';
import { ROOT } from '../support/needs.ts';

const TOOLS = `import { defineTool } from 'longrein';
export const pay = defineTool({ name: 'pay', description: 'Pay.', inputSchema: { type: 'object' }, effect: 'write', approval: true, execute: () => 'paid' });`;

async function shop(tools = TOOLS) {
  const server = await chatServer(({ messages }, response) => {
    const { role, content } = messages.at(-1);
    if (role === 'tool') return streamOf({ content: `The tool said: ${content}` });
    if (content === 'pay') return streamOf({ tool_calls: [wireCall('pay', { amount: 5 })] });
    if (content === 'fail') return response.writeHead(400).end('{"error":{"message":"No such model"}}');
    if (content !== 'hang') return streamOf({ content: `${messages.length - 1} \u001b[2Jmessages` });
    return response
      .writeHead(200, { 'content-type': 'text/event-stream' })
      .write(sse(delta({ content: 'Once upon a time. ' })));
  });
  const config = `models:
  main: { provider: openai-compatible, model: mock, base_url: "${server.baseUrl}" }
tools: [./tools.ts]
agents:
  shop: { model: main, instructions: Help., tools: [pay] }
`;
  return project({ 'longrein.yaml': config, 'tools.ts': tools });
}

test('run streams text without control characters, keeps a session, and hides its store from git', async () => {
  const { cli, folder } = await shop();
  expect(await cli(['run', '--session', 's', 'hello'])).toEqual({ code: 0, stdout: '1 [2Jmessages\n', stderr: '' });
  const { stdout } = await cli(['run', '--session', 's', '--json', '-'], { input: 'again\n' });
  expect(JSON.parse(stdout)).toMatchObject({ input: 'again', text: '3 \u001b[2Jmessages' });
  expect(readFileSync(join(folder, '.longrein/.gitignore'), 'utf8')).toBe('*\n');
});

test('a wait for two approvers shows its tenant, and how many have approved', async () => {
  const { cli } = await shop(TOOLS.replace('approval: true', 'approval: { count: 2 }'));
  const { waits } = JSON.parse((await cli(['run', '--user', 'u1', '--tenant', 'north', '--json', 'pay'])).stdout);
  expect(await cli(['waits', 'approve', waits[0].id])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('1 of 2 have approved.'),
  });
  expect((await cli(['waits'])).stdout).toMatch(/u1 +north +approve\|deny +1 of 2 have approved\. pay/);
});

test('an export says when its user has no conversations, as with a mistyped id', async () => {
  const { cli } = await shop();
  await cli(['run', '--user', 'ann', 'hello']);
  expect(await cli(['export', 'ann', '--out', 'one.zip'])).toMatchObject({ code: 0, stderr: '' });
  expect((await cli(['export', 'anne', '--out', 'two.zip'])).stderr).toContain('"anne" has no conversations');
});

test('a run that waits exits 3, and is listed, approved and shown', async () => {
  const { cli } = await shop();
  expect(await cli(['run', '--user', 'u1', 'pay'])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('longrein waits approve|deny wait_'),
  });
  const [wait] = JSON.parse((await cli(['waits', '--json'])).stdout);
  expect(await cli(['waits', 'approve', wait.id, '--user', 'u1'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('waits:decide'),
  });
  expect(await cli(['waits', 'approve', wait.id])).toEqual({
    code: 0,
    stdout: 'The tool said: paid\n',
    stderr: '→ pay {"amount":5}\n← pay paid\n',
  });
  expect((await cli(['--config', 'longrein.yaml', 'runs'])).stdout).toMatch(
    new RegExp(`${wait.runId} +completed .* u1 +pay`),
  );
  expect((await cli(['runs', 'show', wait.runId])).stdout).toMatch(
    /wait\.closed +approve, by operator[^]*tool\.finished +paid/,
  );
});

test('a failed run exits 1 and a wrong call 2, each with one message and no stack', async () => {
  const { cli } = await shop();
  for (const [args, code, message] of [
    [['run', 'fail'], 1, /No such model\nHint: /],
    [['run'], 2, /missing required argument/],
    [['run', '--agent', 'shoop', 'x'], 2, /Did you mean "shop"/],
    [['run', '--config', 'none.yaml', 'x'], 2, /no file none.yaml/],
    [['runs', 'show', 'run_0'], 1, /no run run_0/],
  ]) {
    const result = await cli(args);
    expect([result.code, result.stderr.match(new RegExp(message, 'g'))?.length]).toEqual([code, 1]);
    expect(result.stderr).not.toMatch(/\n\s+at /);
  }
});

test('Ctrl-C cancels the run and keeps its text', async () => {
  const { cli, start } = await shop();
  const { child, output, ended } = start(['run', 'hang']);
  await expect.poll(() => output.stdout).toContain('Once upon');
  child.kill('SIGINT');
  expect((await ended).code).toBe(1);
  expect(JSON.parse((await cli(['runs', '--json'])).stdout)).toMatchObject([
    { status: 'cancelled', text: expect.stringContaining('Once upon') },
  ]);
});

test('chat holds a conversation and asks for approvals in line', async () => {
  const { code, stdout } = await (await shop()).cli(['chat'], { input: 'hello\npay\na\nhello\n' });
  expect([code, stdout]).toEqual([0, '1 [2Jmessages\nThe tool said: paid\n7 [2Jmessages\n']);
});

test('runs and waits are read while the config is broken, and nothing is decided', async () => {
  const { cli, folder } = await shop();
  const file = join(folder, 'longrein.yaml');
  const good = `${readFileSync(file, 'utf8')}store:\n  ./data/shop.db\n`;
  writeFileSync(file, good);
  const { id, waits } = JSON.parse((await cli(['run', '--json', 'pay'])).stdout);

  writeFileSync(file, good.replace('tools: [pay]', 'tools: [pya]'));
  expect(await cli(['runs', 'show', id])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(waits[0].id),
    stderr: expect.stringMatching(/"pya"[^]*only reads .*shop\.db/),
  });
  expect((await cli(['waits', 'approve', waits[0].id])).code).toBe(2);
  writeFileSync(file, good.replace('tools: [pay]', 'tools: [pay'));
  expect((await cli(['waits'])).stdout).toContain(waits[0].id);
  // The store's own line is broken, so no other store may answer in its place.
  writeFileSync(file, good.replace('store:', 'stroe:'));
  expect(await cli(['runs'])).toMatchObject({ code: 2, stdout: '' });
});

test('a config module that does not load leaves the default store readable, unless it names another', async () => {
  const config = "export default { workflows: [{ name: 'nap', steps: [{ key: 'nap', sleep: '1h' }] }] };";
  const { cli, folder } = project({ 'longrein.config.ts': config });
  const { id } = JSON.parse((await cli(['run', '--workflow', 'nap', '--json', '{}'])).stdout);
  writeFileSync(join(folder, 'longrein.config.ts'), config.slice(0, -2));
  expect((await cli(['runs'])).stdout).toContain(id);
  writeFileSync(join(folder, 'longrein.config.ts'), 'export default { store: process.env.STORE');
  expect(await cli(['runs'])).toMatchObject({ code: 2, stderr: expect.stringContaining('only its `store`') });
});

test('a run whose process was killed is queued, and no longer running', async () => {
  const { cli, start } = await shop();
  const listed = async (status) => JSON.parse((await cli(['runs', '--json', '--status', status])).stdout);
  const { child, output, ended } = start(['run', 'hang']);
  await expect.poll(() => output.stdout).toContain('Once upon');
  const [{ id }] = await listed('running');
  child.kill('SIGKILL');
  await ended;
  expect([await listed('running'), await listed('queued')]).toMatchObject([[], [{ id, status: 'queued' }]]);
  expect((await cli(['runs', 'show', id])).stdout).toMatch(/^run_\w+ +queued[^]*No process has it now/);
});

test('on too old a Node the command says how to get a newer one', async () => {
  const { startNode } = project({ 'old.js': "Object.defineProperty(process.versions, 'node', { value: '20.20.2' });" });
  const { code, stderr } = await startNode(['--import', './old.js', join(ROOT, 'bin/longrein.js'), 'run', 'x']).ended;
  expect([code, stderr]).toEqual([1, expect.stringContaining('npm install --save-dev node@24')]);
});

test('a run that sleeps, and one that queues behind it, say what they need', async () => {
  const { cli } = project({ 'longrein.yaml': 'workflows: [{ name: nap, steps: [{ key: nap, sleep: 1h }] }]' });
  const nap = () => cli(['run', '--workflow', 'nap', '--session', 's', '{}']);
  expect(await nap()).toMatchObject({ code: 3, stderr: expect.stringMatching(/goes on at \d.*longrein worker/) });
  expect((await nap()).stderr).toMatch(/is queued.*longrein worker/);
});

test('a signal drives its run on, and runs are listed by their time', async () => {
  const { cli } = project({ 'longrein.yaml': 'workflows: [{ name: bill, steps: [{ key: paid, receive: paid }] }]' });
  const { id } = JSON.parse((await cli(['run', '--workflow', 'bill', '--json', '{}'])).stdout);
  const { stdout } = await cli(['signal', id, 'paid', '{"amount":12}', '--id', 'e-1', '--json']);
  expect(JSON.parse(stdout)).toMatchObject({ status: 'completed', output: { amount: 12 } });
  expect(await cli(['signal', id, 'paid'])).toMatchObject({ code: 1, stderr: expect.stringContaining('ended') });
  expect((await cli(['runs', '--since', '1h'])).stdout).toContain(id);
  expect((await cli(['runs', '--until', '1h'])).stdout).toBe('No runs.\n');
});
