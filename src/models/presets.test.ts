import { describe, expect, test, vi } from 'vitest';
import { chatServer, streamOf } from '../../test/support/chat-server.ts';
import { openTestHarness, testTool } from '../../test/support/harness.ts';
import { buildEndpoint } from './endpoints-config.ts';
import { replyFault } from './faults.ts';

const json = (response, status, body) =>
  void response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));

async function ask(provider, model, agent = {}, reply = (..._) => undefined) {
  vi.stubEnv('AWS_REGION', 'us-east-1');
  const { baseUrl, requests } = await chatServer(async (body, response, count, request) => {
    const stream = reply(response, request, count);
    return response.headersSent ? undefined : (stream ?? json(response, 400, { error: { message: 'Seen.' } }));
  });
  const { harness, logged } = await openTestHarness({
    models: { main: { provider, model, baseUrl, apiKey: 'key-1' } },
    tools: [testTool('look', 'read')],
    retry: { delay: 1 },
    agents: { main: { model: 'main', instructions: 'Help.', tools: ['look'], ...agent } },
  });
  return { run: await harness.execute({ input: 'Go' }), requests, logged };
}

const SAMPLING = { temperature: 0, topP: 0.5, stop: ['END'], seed: 7 };
const OFF = { type: 'disabled' };

test.for([
  ['groq/m', SAMPLING, { temperature: 0, top_p: 0.5, stop: ['END'], seed: 7 }],
  ['groq/m', { reasoning: 'max' }, { reasoning_effort: 'high' }],
  ['mistral/m', SAMPLING, { random_seed: 7, seed: undefined, stream_options: undefined }],
  ['kimi/kimi-k2.6', SAMPLING, { temperature: undefined, top_p: undefined, stop: ['END'] }],
  ['kimi/kimi-k2.6', { reasoning: 'none' }, { thinking: OFF, reasoning_effort: undefined }],
  ['kimi/kimi-k3', { reasoning: 'max', toolChoice: 'required' }, { reasoning_effort: 'max', tool_choice: 'auto' }],
  [
    'moonshot/m',
    { providerOptions: { moonshot: { a: 1 }, kimi: { b: 2 }, glm: { c: 3 } } },
    { a: 1, b: 2, c: undefined },
  ],
  ['deepseek/m', { toolChoice: 'required' }, { thinking: OFF, tool_choice: 'required' }],
  [
    'deepseek/m',
    { toolChoice: 'required', reasoning: 'medium' },
    { thinking: undefined, tool_choice: 'auto', reasoning_effort: 'high' },
  ],
  ['deepseek/m', { reasoning: 'none' }, { thinking: OFF, reasoning_effort: undefined }],
  ['openrouter/anthropic/claude-sonnet-5.5', {}, { cache_control: { type: 'ephemeral' } }],
  ['openrouter/openai/m', { reasoning: 'max' }, { cache_control: undefined, reasoning: { effort: 'max' } }],
  ['bedrock/us.anthropic.claude-sonnet-5-5', {}, { inferenceConfig: { maxTokens: 32_000 } }],
  ['bedrock/us.anthropic.claude-sonnet-5-5', { maxOutputTokens: 99 }, { inferenceConfig: { maxTokens: 99 } }],
  ['bedrock/us.amazon.nova-pro-v1:0', {}, { inferenceConfig: undefined }],
  [
    'azure/prod-agent',
    { reasoning: 'high' },
    { reasoning: expect.objectContaining({ effort: 'high' }), include: ['reasoning.encrypted_content'] },
  ],
  ['azure/prod-agent', { temperature: 0 }, { reasoning: undefined, temperature: 0 }],
] as const)('%s with %j sends %j', async ([name, settings, expected]) => {
  const [provider, ...model] = name.split('/');
  const [{ body }] = (await ask(provider, model.join('/'), { settings })).requests;
  expect(Object.fromEntries(Object.keys(expected).map((key) => [key, body[key]]))).toEqual(expected);
});

test('a setting that is not sent is logged once', async () => {
  const overloaded = (response) => json(response, 503, {});
  const { logged, requests } = await ask('kimi', 'm', { settings: { temperature: 0, seed: 7 } }, overloaded);
  expect(requests).toHaveLength(4);
  expect(logged.filter(({ code }) => code === 'model_warning')).toMatchObject([
    { message: 'kimi/m: temperature is not supported. It was not sent.' },
  ]);
});

test.for([
  ['https://a.openai.azure.com/', 'https://a.openai.azure.com/openai/v1'],
  [
    'https://a.cognitiveservices.azure.com/openai/responses?api-version=x',
    'https://a.cognitiveservices.azure.com/openai/v1',
  ],
  ['https://a.services.ai.azure.com/api/projects/p/openai', 'https://a.services.ai.azure.com/api/projects/p/openai'],
  ['https://proxy.example/', 'https://proxy.example/'],
])('Azure at %s is asked at %s', ([baseUrl, asked]) => {
  expect(buildEndpoint({ provider: 'azure', model: 'm', baseUrl }, [], {}).endpoint.baseUrl).toBe(asked);
});

describe('a model that is gone', () => {
  const data = [{ id: 'other' }, { id: 'text-embedding-3' }, { id: 'm-2' }];
  test.for([
    ['openai', 404, { code: 'model_not_found' }, { data }, 'authorization'],
    ['anthropic', 404, { type: 'not_found_error', message: 'model: m-1' }, { data }, 'x-api-key'],
    [
      'google',
      404,
      { message: 'models/m-1 is not found for API version v1beta' },
      { models: data.map(({ id }) => ({ name: `models/${id}` })) },
      'x-goog-api-key',
    ],
    ['deepseek', 400, { message: 'Model Not Exist' }, { data }, 'authorization'],
    ['groq', 400, { code: 'model_decommissioned' }, { data }, 'authorization'],
  ] as const)('on %s is answered with the models that it lists', async ([provider, status, error, list, header]) => {
    const { run, requests } = await ask(provider, 'm-1', {}, (response, { method }) =>
      method === 'GET' ? json(response, 200, list) : json(response, status, { error }),
    );
    expect(run.error).toMatchObject({ code: 'bad_model_request', hint: expect.stringContaining('lists m-2, other.') });
    expect(requests[1].url).toMatch(/^\/v1\/models/);
    expect(requests[1].headers[header]).toContain('key-1');
  });

  test('is answered with the starter model where the list cannot be had', async () => {
    const error = { code: 'model_not_found' };
    const { run } = await ask('deepseek', 'm-1', {}, (response) => json(response, 404, { error }));
    expect(run.error.hint).toBe('Name a model that the provider has, such as deepseek-flash.');
  });
});

test('a malformed call that Groq refuses is asked for again', async () => {
  const { run } = await ask('groq', 'm', {}, (response, _, count) =>
    count === 1 ? json(response, 400, { error: { code: 'tool_use_failed' } }) : streamOf({ content: 'Done.' }),
  );
  expect(run).toMatchObject({ status: 'completed', text: 'Done.' });
});

test.for([
  ['groq', 413, { code: 'rate_limit_exceeded' }, 'rate_limited', 'in a minute'],
  ['openai', 403, { code: 'unsupported_country_region_territory' }, 'bad_model_request', 'region'],
  ['google', 400, { message: 'User location is not supported for the API use.' }, 'bad_model_request', 'region'],
  ['qwen', 401, { code: 'invalid_api_key' }, 'bad_api_key', 'dashscope-intl.aliyuncs.com'],
] as const)('%s answering %i with %j is told its real mend', ([provider, status, error, code, mend]) => {
  expect(replyFault({ provider, model: 'm' }, status, JSON.stringify({ error }))).toMatchObject({
    code,
    retryable: false,
    hint: expect.stringContaining(mend),
  });
});

test('an Ollama cloud model has its own window, and is not loaded', async () => {
  const instructions = 'Follow the handbook. '.repeat(2000);
  const { run, requests } = await ask('ollama', 'gpt-oss:120b-cloud', { instructions }, (response, { url }) =>
    url === '/api/show'
      ? json(response, 200, { model_info: { 'gptoss.context_length': 131_072 } })
      : streamOf({ content: 'Done.' }),
  );
  expect(run.status).toBe('completed');
  expect(requests.map(({ url }) => url)).toEqual(['/api/show', '/v1/chat/completions']);
});
