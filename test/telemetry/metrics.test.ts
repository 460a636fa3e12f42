import { execFileSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ModelError } from '../../src/index.ts';
import { toText } from '../../src/plugins/telemetry/metrics/formats.ts';
import { Metric, MOST_SERIES } from '../../src/plugins/telemetry/metrics/metric.ts';
import { calling, openAgent, testTool } from '../support/harness.ts';
import { ROOT } from '../support/needs.ts';
import { onEachStore, tempFolder } from '../support/stores.ts';

const roles = { admin: ['*'] };

test('series are bounded, and a label stays text', () => {
  const metric = new Metric('counter', 'longrein_things_total', 'Things.', ['name']);
  metric.add(1, 'a"b\\c\nd');
  for (let index = 1; index < MOST_SERIES + 50; index++) metric.add(1, `${index}`);
  expect(metric.series).toHaveLength(MOST_SERIES + 1);
  expect(toText([metric], 'prometheus')).toContain('longrein_things_total{name="a\\"b\\\\c\\nd"} 1\n');
  expect([metric.total({ name: 'other' }), metric.total()]).toEqual([50, MOST_SERIES + 50]);
});

test('the metrics agree with the run, and a name that a model made up is no label', async () => {
  const script = [calling('look', 'zzqqxxww'), 'Done.'];
  const { harness } = await openAgent(script, { tools: [testTool('look', 'read')], telemetry: true });
  const { usage } = await harness.execute({ input: 'Go' });
  const lines = (await harness.telemetry.metrics()).split('\n');
  expect(lines).toEqual(
    expect.arrayContaining([
      `longrein_input_tokens_total{model="scripted",agent="main"} ${usage.inputTokens}`,
      'longrein_runs_ended_total{agent="main",status="completed"} 1',
      'longrein_step_duration_seconds_count{agent="main"} 2',
      'longrein_model_first_token_seconds_count{model="scripted"} 1',
      'longrein_tool_calls_total{tool="look",outcome="ok"} 1',
      'longrein_tool_calls_total{tool="other",outcome="invalid"} 1',
      'longrein_tool_duration_seconds_bucket{tool="look",le="+Inf"} 1',
      'longrein_runs_active 0',
    ]),
  );
});

test('the conventions for generative AI get their names, units and attributes', async () => {
  const script = [{ text: 'Hi.', usage: { inputTokens: 70, outputTokens: 3 } }, new ModelError('no_quota', 'No.', '')];
  const { harness } = await openAgent(script, { telemetry: true });
  for (const input of ['One', 'Two']) await harness.execute({ input });
  const { metrics } = (await harness.telemetry.collect()).resourceMetrics.scopeMetrics[0];
  const labels = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': 'unknown',
    'gen_ai.request.model': 'scripted',
  };
  const points = metrics
    .filter(({ descriptor }) => descriptor.name.startsWith('gen_ai.'))
    .flatMap(({ descriptor: { name, unit }, dataPoints }) =>
      dataPoints.map(({ attributes, value }) => [name, unit, attributes, unit === 's' ? value.count : value.sum]),
    );
  expect(points).toEqual([
    ['gen_ai.client.operation.duration', 's', labels, 1],
    ['gen_ai.client.operation.duration', 's', { ...labels, 'error.type': 'no_quota' }, 1],
    ['gen_ai.client.operation.time_to_first_chunk', 's', labels, 1],
    ['gen_ai.client.token.usage', '{token}', { ...labels, 'gen_ai.token.type': 'input' }, 70],
    ['gen_ai.client.token.usage', '{token}', { ...labels, 'gen_ai.token.type': 'output' }, 3],
  ]);
  expect(await harness.telemetry.metrics()).not.toContain('gen_ai');
});

onEachStore('the overview', (newStore) => {
  test("shows the alerts of a process that has gone, but not an erased user's or a deleted session's", async () => {
    const store = await newStore();
    const refuse = ({ messages }) => new ModelError('bad_model_request', `Refused ${messages[0].content}.`, '');
    const { harness: worker } = await openAgent(refuse, { store });
    for (const id of ['ann', 'bob', 'cat']) await worker.execute({ input: id, user: { id }, session: 's' });
    await worker.close();

    const { harness } = await openAgent([], { store, roles, telemetry: true });
    const messages = async () => (await harness.telemetry.overview()).alerts.map(({ message }) => message).toSorted();
    expect(await messages()).toEqual(['ann', 'bob', 'cat'].map((id) => expect.stringContaining(`Refused ${id}.`)));
    const overviewOf = (user) => harness.as({ id: 'staff', roles: ['admin'], ...user }).telemetry.overview();
    expect(await overviewOf({})).toMatchObject({ alerts: { length: 3 }, runs: { byStatus: { failed: 3 } } });
    expect(await overviewOf({ tenant: 'other' })).toMatchObject({ alerts: undefined, runs: { byStatus: {} } });
    await harness.erase({ id: 'ann' });
    await harness.sessions.delete('s', { user: { id: 'bob' } });
    expect(await messages()).toEqual([expect.stringContaining('Refused cat.')]);
  });
});

test('memory pressure gives one alert that names what is active, and one profile that holds no value', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const hog = testTool('hog', 'read', () => void vi.advanceTimersByTime(30_000));
  const telemetry = { memoryPressure: 0.0001, profiles: tempFolder() };
  const { harness, logged } = await openAgent([calling('hog'), 'Done.'], { tools: [hog], telemetry });
  const run = await harness.execute({ input: 'A private matter' });
  await harness.close();
  expect(logged).toMatchObject([{ code: 'memory_pressure', alert: true, report: { runs: run.id, tools: 'hog' } }]);
  const profile = readFileSync(logged[0].report.file, 'utf8');
  expect(JSON.parse(profile).head.callFrame.functionName).toBe('(root)');
  expect(profile).not.toContain('private matter');
});

test('a heap snapshot is for the operator alone, and so is its file', async () => {
  const { harness } = await openAgent([], { roles });
  const path = join(tempFolder(), 'heap.heapsnapshot');
  await expect(harness.as({ id: 'root', roles: ['admin'] }).telemetry.heapSnapshot(path)).rejects.toMatchObject({
    code: 'forbidden',
  });
  // In a small process, since this one's heap takes many seconds to write.
  const script = `(await import('./src/plugins/telemetry/vitals.ts')).writeHeapSnapshot(${JSON.stringify(path)})`;
  execFileSync(process.execPath, ['--input-type=module', '-e', script], { cwd: ROOT });
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(readFileSync(path).subarray(0, 12).toString()).toBe('{"snapshot":');
}, 60_000);
