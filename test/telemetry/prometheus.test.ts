import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { ModelError } from '../../src/models/model.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { calling, never, openTestHarness, testTool } from '../support/harness.ts';
import { describeWith, ROOT } from '../support/needs.ts';
import { newPostgres } from '../support/stores.ts';
import { startPrometheus } from './prometheus-server.ts';
import { recordingServer } from './support.ts';

const { PROMETHEUS_BIN, LONGREIN_TEST_POSTGRES } = process.env;
const promtool = (args: string[], input?: string) =>
  execFileSync(join(PROMETHEUS_BIN, 'promtool'), args, { input }).toString();

afterEach(() => void vi.unstubAllEnvs());

/** The model calls the tool that the input names, and answers once it has a result. */
function reply({ messages, tools }) {
  const { role, content } = messages.at(-1);
  const tool = role === 'user' && tools.find(({ name }) => name === content);
  return tool ? calling(tool.name) : { text: 'Done.', usage: { cachedTokens: 1 } };
}

const configOf = (store: string, script = reply) => ({
  store,
  roles: { monitor: ['metrics:read'] },
  retry: { attempts: 0 },
  models: {
    broken: scriptedModel(() => new ModelError('bad_model_request', 'No.', 'Mend it.')),
    good: { model: scriptedModel(script), contextWindow: 8000, price: { input: 1, output: 2 } },
  },
  hooks: { onToolCall: ({ tool }) => (tool === 'barred' ? { refuse: 'No.' } : undefined) },
  tools: [
    testTool('look', 'read'),
    testTool('barred', 'read'),
    testTool('pay', 'write', undefined, { approval: true }),
    testTool('send', 'write', () => Promise.reject(new Error('The line broke.'))),
  ],
  agents: {
    main: { model: ['broken', 'good'], instructions: 'Help.', tools: ['*'] },
    doomed: { model: 'broken', instructions: 'Help.' },
    mindful: { model: 'good', instructions: 'Help.', memory: true },
  },
});

async function doOneOfEverything(harness, store: string, round: number) {
  for (const input of ['look', 'barred', 'pay', 'send']) await harness.execute({ agent: 'main', input });
  await harness.execute({ agent: 'doomed', input: 'Hello' });
  await harness.memory.add({ user: { id: `ann${round}` }, text: 'Ann grows tulips.' });
  for (const id of [`ann${round}`, 'bob']) await harness.execute({ agent: 'mindful', input: 'tulips', user: { id } });
  for (let turn = 0; turn < 10; turn++)
    await harness.execute({ agent: 'main', session: `long ${round}`, input: 'many words '.repeat(400) });

  const asked = Promise.withResolvers();
  const other = await openTestHarness({ ...configOf(store, () => (asked.resolve(), never())), telemetry: false });
  const handedBack = other.harness.execute({ agent: 'main', input: 'Hello' });
  await asked.promise;
  await other.harness.close();
  await harness.resume((await handedBack).id);
  await harness.telemetry.flush();
}

describeWith('Prometheus and PostgreSQL', PROMETHEUS_BIN && LONGREIN_TEST_POSTGRES, 'a real Prometheus', () => {
  test('accepts the rules, scrapes the server, and has data for every query of every dashboard', async () => {
    const rules = join(ROOT, 'deploy/prometheus/alerts.yaml');
    expect(promtool(['check', 'rules', rules])).toContain('SUCCESS');

    vi.stubEnv('OTEL_EXPORTER_OTLP_ENDPOINT', (await recordingServer()).url);
    const store = await newPostgres();
    const { harness } = await openTestHarness(configOf(store));
    const { url } = await harness.serve({ port: 0 });
    await doOneOfEverything(harness, store, 1);
    const prometheus = await startPrometheus(
      new URL(url).host,
      await harness.token({ id: 'prometheus', roles: ['monitor'] }),
    );
    const ask = async (text: string) => (await prometheus('query', text)).result.map(({ value }) => Number(value[1]));
    await expect.poll(() => ask('up'), { timeout: 20_000 }).toEqual([1]);
    await doOneOfEverything(harness, store, 2);

    const text = await harness.telemetry.metrics();
    promtool(['check', 'metrics'], text);
    for (const { expr } of parse(readFileSync(rules, 'utf8')).groups[0].rules)
      for (const name of expr.match(/longrein_\w+/g)) expect(text).toContain(`# TYPE ${name.replace(/_bucket$/, '')} `);

    const queries = readdirSync(join(ROOT, 'deploy/grafana'))
      .flatMap((file) => JSON.parse(readFileSync(join(ROOT, 'deploy/grafana', file), 'utf8')).panels)
      .flatMap(({ targets }) => targets.map(({ expr }) => expr.replaceAll('$__rate_interval', '5m')));
    async function withoutData() {
      const results = await Promise.all(queries.map(ask));
      return queries.filter((_, index) => !results[index].some(Number.isFinite));
    }
    expect(queries.length).toBeGreaterThan(30);
    await expect.poll(withoutData, { timeout: 10_000, interval: 300 }).toEqual([]);
    await expect.poll(() => ask('sum(longrein_runs_ended_total{status="failed"})'), { timeout: 5000 }).toEqual([2]);
    expect(await ask('longrein_waits_open{kind="unknown-outcome"}')).toEqual([2]);
  }, 60_000);
});
