// Every example of the docs is checked as it stands. A fragment is first put where its page says that it belongs.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { configSchemaWith } from '../../src/app/config/config.ts';
import { PLUGINS } from '../../src/app/wiring.ts';
import { check } from '../../src/base/config/check.ts';
import { parseYaml } from '../../src/base/config/yaml.ts';
import { casesSchema } from '../../src/plugins/evals/cases.ts';
import { describeWithPython, python } from '../python/environment.ts';
import { streamOf, wireCall } from '../support/chat-server.ts';
import { project } from '../support/cli.ts';
import { ROOT } from '../support/needs.ts';
import { responsesServer } from '../support/provider-streams.ts';
import { tempFolder, TEST_KEY } from '../support/stores.ts';
import { examplesIn } from './pages.ts';

const configSchema = configSchemaWith(Object.values(PLUGINS));
const A_TOOL = { name: 'tool', description: 'A tool.', input_schema: { type: 'object' }, module: 'tool.js' };
const PLACES = {
  'a config': (value) => [configSchema, value],
  'an entry of `tools`': (value) => [configSchema, { tools: [value] }],
  "a tool's keys": (value) => [configSchema, { tools: [{ ...A_TOOL, ...value }] }],
  "an agent's keys": (value) => [configSchema, { agents: { agent: { model: 'main', ...value } } }],
  'eval cases': (value) => [casesSchema, value],
};
/** By a word in the variable's name. Any other is a URL. */
const VARIABLES = {
  MOBILE: '+86-10000000000',
  REDIS: 'redis://cache',
  KAFKA_BROKERS: 'kafka:9092',
  NEO4J_UR: 'neo4j://graph',
  PASSWORD: 'a-password',
  LONGREIN_KEY: TEST_KEY,
};

test.for(examplesIn('yaml'))('the YAML at $place passes the check of a config', ({ code, place }) => {
  for (const [, name] of code.matchAll(/\$\{(\w+)/g))
    vi.stubEnv(name, Object.entries(VARIABLES).find(([word]) => name.includes(word))?.[1] ?? 'https://example.com');
  const { value, source } = parseYaml(code, place, 'the example');
  const faults = Object.entries(PLACES).map(([what, put]) => {
    try {
      return void check(...put(value), source);
    } catch (error) {
      return `As ${what}: ${error.message}`;
    }
  });
  expect(faults).toContain(undefined);
});

test.for(examplesIn('json'))('the JSON at $place parses', ({ code }) => {
  for (const each of code.trim().split(/\n(?=\{)/)) expect(() => JSON.parse(each)).not.toThrow();
});

/** Keys with nothing around them are a config's, and a comment with … stands for a tool's other fields. */
function asModule(code) {
  const schema = code.includes('inputSchema') ? '' : 'inputSchema: {}, ';
  const whole = code.replaceAll(/,?(\s*)\/\* … \*\//g, `,$1${schema}...otherFields`);
  return /^\w+: /.test(whole) ? `defineConfig({ ${whole} });` : whole;
}

function writeExamples(folder, language, extension, wrap) {
  const examples = examplesIn(language);
  for (const { place, code } of examples)
    writeFileSync(join(folder, place.replaceAll(/\W/g, '_') + extension), wrap(code));
  return examples.length;
}

test('the TypeScript passes the strict check against the built types', { timeout: 300_000 }, () => {
  // Where the checkout's packages are found.
  mkdirSync(join(ROOT, 'node_modules/.cache'), { recursive: true });
  const folder = mkdtempSync(join(ROOT, 'node_modules/.cache/docs-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  expect(writeExamples(folder, 'ts', '.mts', asModule)).toBeGreaterThan(30);
  const paths = { longrein: [join(ROOT, 'dist/index.d.ts')], 'longrein/*': [join(ROOT, 'dist/*/index.d.ts')] };
  const compilerOptions = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    module: 'nodenext',
    types: ['node'],
    paths,
  };
  const include = ['*.mts', join(import.meta.dirname, 'surroundings.ts')];
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions, include }));
  const { status, stdout } = spawnSync(join(ROOT, 'node_modules/.bin/tsc'), { cwd: folder });
  expect(status, String(stdout)).toBe(0);
});

/** One that opens a config file needs its project, and is run in tutorial.test.ts. parts.test.ts runs single tools. */
const programs = examplesIn('ts').filter(
  ({ code }) => /^import \{ createHarness\b/m.test(code) && !code.includes("createHarness('longrein.yaml')"),
);

/** A comment after `console.log(…);` says what it prints. */
function printedBy(code: string) {
  const said = Array.from(code.matchAll(/^ *console\.log\(.*\); \/\/ (.*)$/gm), ([, line]) => line);
  return [...(code.includes('shop.refund') ? ['Refunded.'] : []), ...said].map((line) => line + '\n').join('');
}

test.for(programs)('the program at $place runs, with a scripted model and a shop', async ({ code }) => {
  const { baseUrl } = await responsesServer(({ messages, tools = [] }) =>
    messages.at(-1).role !== 'tool' && tools.some((tool) => tool.function.name === 'refund_order')
      ? streamOf({ tool_calls: [wireCall('refund_order', { orderId: '17' })] })
      : streamOf({ content: 'Done.' }),
  );
  const shop = "const shop = { order: () => ({ total: 20 }), refund: () => (console.log('Refunded.'), 'ok') };";
  const { startNode } = project({ 'main.ts': `${shop}\n${code}` });
  const ended = await startNode(['main.ts'], { OPENAI_BASE_URL: baseUrl, OPENAI_API_KEY: 'none' }).ended;
  // A question that is put to a person raises an alert, which goes to the log.
  const asks = code.includes('flow.ask') && code.includes('harness.decide');
  const stderr = asks ? expect.stringMatching(/^longrein: person_needed .*\n$/) : '';
  expect(ended).toEqual({ code: 0, stderr, stdout: printedBy(code) });
});

describeWithPython('The Python examples', () => {
  test('pass mypy, but for the names that they leave to the reader', { timeout: 300_000 }, async () => {
    const folder = tempFolder();
    writeExamples(folder, 'python', '.py', (code) => code);
    const lenient = [
      '--ignore-missing-imports',
      '--disable-error-code',
      'name-defined',
      '--no-warn-return-any',
      '--cache-dir',
      '/dev/null',
    ];
    expect(await python(['-m', 'mypy', ...lenient, folder])).toContain('Success');
  });
});
