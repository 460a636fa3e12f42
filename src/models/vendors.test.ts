// Holds the presets to what the vendors publish. Updating their SDKs or the price list may fail it: that is its job.
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { calcPrice } from '@pydantic/genai-prices';
import { expect, onTestFinished, test, vi } from 'vitest';
import { chatServer } from '../../test/support/chat-server.ts';
import { openTestHarness, testTool } from '../../test/support/harness.ts';
import { type Vendor, VENDORS } from './vendors.ts';

const vendors = Object.entries<Vendor>(VENDORS);

test.for(vendors.filter(([, { listedAs }]) => listedAs))(
  'the starter model of %s has a price, and is not deprecated',
  ([, { starterModel, listedAs }]) => {
    const listed = calcPrice({ input_tokens: 1000 }, starterModel, { providerId: listedAs });
    expect(listed?.total_price).toBeGreaterThan(0);
    expect(listed.model.deprecated).toBeFalsy();
  },
);

test.for([
  ['openai', 'openai/resources/shared.d.ts'],
  ['azure', 'openai/resources/shared.d.ts'],
  ['anthropic', '@anthropic-ai/sdk/resources/messages/messages.d.ts'],
  ['google', '@google/genai/dist/genai.d.ts'],
  ['groq', 'groq-sdk/resources/chat/completions.d.ts'],
  ['bedrock', '@ai-sdk/amazon-bedrock/dist/index.d.ts'],
])('the starter model of %s is in the types of %s', ([name, file]) => {
  const types = readFileSync(join('node_modules', file), 'utf8').replaceAll('"', "'");
  expect(types.includes(`'${VENDORS[name].starterModel}'`)).toBe(true);
});

test("Anthropic's SDK does not deprecate its starter model", async () => {
  const { DEPRECATED_MODELS } =
    await import('../../node_modules/@anthropic-ai/sdk/internal/data/deprecated-models.mjs');
  expect(Object.keys(DEPRECATED_MODELS)).not.toContain(VENDORS.anthropic.starterModel);
});

test('the docs and examples name only starter models', () => {
  const pattern = String.raw`\b(gpt-[0-9]|claude-[a-z]+-[0-9]|gemini-[0-9]|deepseek-[a-z]|kimi-k|glm-[0-9])[a-z0-9.-]*[a-z0-9]`;
  const places = ['README.md', 'README.zh-CN.md', 'docs', 'examples', 'deploy'];
  const skipped = ['node_modules', '.next'].map((folder) => `--exclude-dir=${folder}`);
  const named = execFileSync('grep', ['-rhoIE', ...skipped, pattern, ...places], { encoding: 'utf8' });
  const starters = new Set(vendors.map(([, { starterModel }]) => starterModel));
  expect(named.split('\n').filter((name) => name && !starters.has(name))).toEqual([]);
});

const RESPONSES = "import('openai/resources/responses/responses').ResponseCreateParamsStreaming";
/** For the vendors that name OpenAI's SDK as their client. */
const CHAT = "import('openai/resources/chat/completions').ChatCompletionCreateParamsStreaming";
const REQUEST_TYPES = {
  openai: RESPONSES,
  'openai-responses': RESPONSES,
  azure: RESPONSES,
  anthropic: "import('@anthropic-ai/sdk/resources/messages').MessageCreateParamsStreaming",
  google: 'GeminiRequest',
  bedrock: "Omit<import('@aws-sdk/client-bedrock-runtime').ConverseStreamRequest, 'modelId'>",
  groq: "import('groq-sdk/resources/chat/completions').ChatCompletionCreateParamsStreaming",
  openrouter: "import('@openrouter/sdk/models').ChatRequest$Outbound",
};
// Google's SDK types the parts of a request, with enums where the wire has their texts.
const PRELUDE = `import type * as G from '@google/genai';
type Wire<T> = T extends string ? \`\${T}\` : T extends object ? { [K in keyof T]: Wire<T[K]> } : T;
type GeminiRequest = Wire<{ contents: G.Content[]; systemInstruction?: G.Content; tools?: G.Tool[];
  toolConfig?: G.ToolConfig; generationConfig?: G.GenerationConfig }>;`;

async function defaultRequest(provider: string, model: string): Promise<string> {
  const { baseUrl, requests } = await chatServer((_, response) => void response.writeHead(400).end('{}'));
  const inputSchema = { type: 'object', properties: { id: { type: 'string' } }, required: ['id'] };
  const { harness } = await openTestHarness({
    models: { main: { provider, model, baseUrl, apiKey: 'key-1' } },
    tools: [{ ...testTool('look', 'read'), inputSchema }],
    agents: { main: { model: 'main', instructions: 'Help.', tools: ['look'] } },
  });
  await harness.execute({ input: 'Go' });
  return requests.find(({ raw }) => raw.includes('"look"')).raw;
}

test("each preset's default request, with a tool, has the type of its vendor's SDK", { timeout: 120_000 }, async () => {
  vi.stubEnv('AWS_REGION', 'us-east-1');
  const folder = mkdtempSync(join(tmpdir(), 'longrein-requests-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  const lines = [PRELUDE];
  for (const [name, { starterModel }] of [...vendors, ['openrouter', { starterModel: 'anthropic/claude' }] as const]) {
    const type = REQUEST_TYPES[name] ?? CHAT;
    lines.push(`/* ${name} */ (${await defaultRequest(name, starterModel)}) satisfies ${type};`);
    // So that a type which takes anything cannot pass for a check.
    lines.push('// @ts-expect-error', `({ unheard_of: 1 }) satisfies Partial<${type}>;`);
  }
  writeFileSync(join(folder, 'requests.mts'), lines.join('\n'));
  const flags = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext', '--pretty'];
  const { stdout, status } = spawnSync(resolve('node_modules/.bin/tsc'), [...flags, 'requests.mts'], {
    cwd: folder,
    encoding: 'utf8',
  });
  expect(stdout).toBe('');
  expect(status).toBe(0);
});
