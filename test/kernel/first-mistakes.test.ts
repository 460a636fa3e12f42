// What people get wrong in their first hour is named, with its mend.
import { expect, test } from 'vitest';
import { createClient } from '../../src/client/index.ts';
import { createHarness } from '../../src/index.ts';
import { chatServer, streamOf } from '../support/chat-server.ts';
import { project } from '../support/cli.ts';

const configWith = (agent: string, url = 'http://127.0.0.1:1') => `models:
  main: { provider: openai-compatible, model: mock, base_url: "${url}" }
roles: { customer: [orders:read], staff: [waits:decide] }
tools:
  - { name: get_order, description: Gets it., permissions: [orders:read], http: { url: "${url}" } }
agents:
  shop: { model: main, tools: [get_order], ${agent} }
`;

test.for([
  ['agents.shop.instructions', { instructions: './policy.md' }, {}],
  ['agents.shop.stages.first.instructions', { instructions: 'Hi.', stages: { first: { instructions: 'a.txt' } } }, {}],
  ['prompts.global', { instructions: 'Hi.' }, { global: 'rules/global.md' }],
  ['prompts.scenarios.refunds', { instructions: 'Hi.' }, { scenarios: { refunds: 'refunds.md\n' } }],
])('the name of a file is not taken for the text of %s', async ([place, agent, prompts]) => {
  const config = { store: ':memory:', models: { main: 'ollama/any' }, agents: { shop: { model: 'main', ...agent } } };
  await expect(createHarness({ ...config, prompts })).rejects.toThrow(`${place} takes the text itself`);
});

test('check and doctor warn of a prompt with no file, and of a permission that no role grants', async () => {
  const { cli } = project({
    'longrein.yaml': configWith('prompt: shop').replace('[orders:read]', '[order:read]'),
    'typo.yaml': `prompts: prompts\n${configWith('prompt: shoop')}`,
    'right.yaml': `prompts: prompts\n${configWith('prompt: shop, instructions: Follow policy.md')}`,
    'prompts/shop.md': 'Help.',
  });
  for (const command of ['check', 'doctor'])
    expect((await cli([command])).stdout).toMatch(/no folder is set as `prompts`[^]*"orders:read", which no role/);
  expect((await cli(['check', '-c', 'typo.yaml'])).stdout).toMatch(/Warning: .* there is no .*shoop\.md/);
  expect(JSON.parse((await cli(['check', '-c', 'right.yaml', '--json'])).stdout).warnings).toEqual([]);
});

test('a run says which tools a missing role hides, and that a role is misspelt', async () => {
  const { baseUrl } = await chatServer(() => streamOf({ content: 'Hello.' }));
  const { cli } = project({ 'longrein.yaml': configWith('instructions: Help.', baseUrl) });
  const remarks = async (...words) => (await cli([...words, '--user', 'ann'])).stderr;
  expect(await remarks('run', 'hi')).toBe('A user with no role is not offered get_order. Add --role customer.\n');
  expect(await remarks('token', '--role', 'custmer')).toContain('Did you mean "customer"?');
  expect(await remarks('run', 'hi', '--role', 'customer')).toBe('');
});

test('doctor calls a model only when asked to, and then finds a wrong key', async () => {
  let [calls, isKeyRight] = [0, true];
  const { baseUrl } = await chatServer((_body, response) => {
    calls++;
    return isKeyRight ? streamOf({ content: 'OK' }) : response.writeHead(401).end('{"error":{"message":"Bad key"}}');
  });
  const { cli } = project({ 'longrein.yaml': configWith('instructions: Help.', baseUrl) });
  expect([(await cli(['doctor'])).code, calls]).toEqual([0, 0]);
  expect((await cli(['doctor', '--call-models'])).stdout).toMatch(/ok +model main +answers/);
  isKeyRight = false;
  expect(await cli(['doctor', '--call-models'])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/fail +model main .*401: Bad key/),
  });
});

test('doctor names the models that a provider lists in place of one that is gone', async () => {
  const { baseUrl } = await chatServer((body, response) =>
    body
      ? response.writeHead(404).end('{"error":{"code":"model_not_found"}}')
      : response.end('{"data":[{"id":"newer"}]}'),
  );
  const { cli } = project({ 'longrein.yaml': configWith('instructions: Help.', baseUrl) });
  expect((await cli(['doctor', '--call-models'])).stdout).toMatch(/fail +model main .*\n.*The provider lists newer\./);
});

test('the client names a server that it cannot reach', async () => {
  const cause = new TypeError('fetch failed');
  const client = createClient({ url: 'http://ann:secret@127.0.0.1:1', retries: 0, fetch: () => Promise.reject(cause) });
  await expect(client.execute({ input: 'Hi' })).rejects.toMatchObject({
    code: 'server_unreachable',
    message: expect.stringContaining('from http://127.0.0.1:1.'),
    cause,
  });
});
