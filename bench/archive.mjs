// A month of runs on PostgreSQL with the archive in a folder, for docs/scaling.md. The clock is moved a day at a time, and
// the model is scripted. Usage: node bench/archive.mjs [RUNS] [WRITES_PER_RUN] [RUNS_PER_SESSION]
import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { deploy, openHarness } from '../src/app/harness.ts';
import { systemClock } from '../src/base/clock.ts';
import { defineTool } from '../src/index.ts';
import { scriptedModel } from '../src/testing/index.ts';
import { KEY, submitAll, sum, withPostgres } from './fleet-parts.mjs';

const [RUNS = 15_000, WRITES = 0, RUNS_PER_SESSION = 1] = process.argv.slice(2).map(Number);
const [DAYS, DAY_MS, CALLS, RESUMED] = [30, 86_400_000, Math.max(3, WRITES), 100];
const sessionsPerDay = Math.round(RUNS / DAYS / RUNS_PER_SESSION);
const runs = sessionsPerDay * RUNS_PER_SESSION * DAYS;

const tool = (name, effect) =>
  defineTool({
    name,
    effect,
    description: name,
    inputSchema: z.object({ key: z.string() }),
    execute: () => Buffer.from(crypto.getRandomValues(new Uint8Array(500))).toString('hex'),
  });

function script({ messages }) {
  const from = messages.findLastIndex(({ role }) => role === 'user');
  const step = messages.slice(from).filter(({ role }) => role === 'tool').length;
  if (step === CALLS || messages[from].content === 'Thanks.') return 'Done.';
  return { calls: [{ name: step < WRITES ? 'save' : 'lookup', args: { key: `${from}-${step}` } }] };
}

async function timed(work, nowMs = () => performance.now()) {
  const startMs = nowMs();
  await work();
  return nowMs() - startMs;
}

const median = (list) => list.toSorted((a, b) => a - b)[list.length >> 1];
const taskOf = (day, n) => ({ session: `${day}-${n}`, user: { id: `user-${n % 100}` } });

async function measure({ url, value, cpuMs }, folder) {
  // It ends in the past, so that no lease of the database's own time looks older than a record.
  let offsetMs = -(DAYS + 5) * DAY_MS;
  const clock = { ...systemClock, nowMs: () => systemClock.nowMs() + offsetMs };
  const model = scriptedModel(script);
  const config = {
    store: url,
    key: KEY,
    archive: { after: '1d', folder },
    log: ({ level, message }) => level === 'error' && console.error(message),
    models: { model },
    tools: [tool('lookup', 'read'), tool('save', 'write')],
    agents: { main: { model: 'model', instructions: 'Help.', tools: ['*'] } },
  };
  const harness = await openHarness(await deploy(config, { clock }));
  const RELATIONS = `pg_class WHERE relkind IN ('r', 'i') AND relname LIKE 'longrein%'`;
  const sizes = () => value(`SELECT json_object_agg(relname, pg_table_size(oid)) FROM ${RELATIONS}`);
  async function verify(options) {
    const found = await harness.audit.verify(options);
    if (!found.ok) throw new Error(found.problems[0].message);
  }
  const ownMs = () => sum(Object.values(process.cpuUsage())) / 1000 + cpuMs();
  const [empty, days] = [await sizes(), []];
  let archivingMs = 0;
  for (let day = 1; day <= DAYS; day++) {
    await submitAll(sessionsPerDay, async (n) => {
      for (let turn = 0; turn < RUNS_PER_SESSION; turn++) await harness.execute({ ...taskOf(day, n), input: 'Go.' });
    });
    model.requests.length = 0;
    await harness.audit.checkpoint();
    offsetMs += DAY_MS / 2;
    const beforeMs = ownMs();
    days.push({ ms: await timed(verify), cpuMs: ownMs() - beforeMs });
    archivingMs += await timed(() => harness.work({ until: 'idle' }), ownMs);
    // A day passes in seconds, so autovacuum would not come round.
    await value('VACUUM ANALYZE');
    days.at(-1).sizes = await sizes();
    offsetMs += DAY_MS / 2;
  }
  offsetMs += DAY_MS;
  archivingMs += await timed(() => harness.work({ until: 'idle' }), ownMs);
  await value('VACUUM ANALYZE');
  const kept = await sizes();
  const objects = readdirSync(join(folder, 'archive')).map((name) => statSync(join(folder, 'archive', name)).size);
  const fullMs = await timed(() => verify({ full: true }), ownMs);
  await harness.close();
  // The first still has sessions in memory.
  const other = await openHarness(await deploy(config, { clock }));
  await other.execute({ input: 'Thanks.' });
  const resumes = [];
  for (let n = 0; n < RESUMED; n++) {
    const task = taskOf(1 + (n % DAYS), Math.floor(n / DAYS) % sessionsPerDay);
    resumes.push(await timed(() => other.execute({ ...task, input: 'Thanks.' })));
  }
  await other.close();
  await value('VACUUM FULL');
  const packed = await sizes();
  // The total includes the room that a day's records take and leave. The slope is what each further run adds.
  const grown = Object.keys(kept).map((name) => ({
    name,
    total: Math.round((kept[name] - empty[name]) / runs),
    slope: Math.round(((days.at(-1).sizes[name] - days[9].sizes[name]) * DAYS) / (DAYS - 10) / runs),
    packed: Math.round((packed[name] - empty[name]) / runs),
  }));

  console.log(`${runs} runs of ${CALLS} calls, ${WRITES} of them writes, ${RUNS_PER_SESSION} in each session.`);
  console.table(grown.filter(({ total }) => total > 9));
  const figures = {
    'PostgreSQL, bytes for each run': sum(grown.map(({ total }) => total)),
    'PostgreSQL, bytes for each further run, days 11 to 30': sum(grown.map(({ slope }) => slope)),
    'archive, bytes for each run': sum(objects) / runs,
    'archiving, CPU ms for each run': archivingMs / runs,
    'verifying day 2, ms': days[1].ms,
    'verifying day 30, ms': days.at(-1).ms,
    'verifying, median CPU ms of days 2 to 6': median(days.slice(1, 6).map((day) => day.cpuMs)),
    'verifying, median CPU ms of days 26 to 30': median(days.slice(-5).map((day) => day.cpuMs)),
    'verifying with --full, CPU ms for each run': fullMs / runs,
    'a new turn in an archived session, median ms': median(resumes),
    'a new turn in an archived session, slowest ms': Math.max(...resumes),
  };
  console.table(Object.fromEntries(Object.entries(figures).map(([what, it]) => [what, Number(it.toPrecision(3))])));
}

const folder = mkdtempSync(join(tmpdir(), 'longrein-archive-'));
await withPostgres((postgres) => measure(postgres, folder)).finally(() => rmSync(folder, { recursive: true }));
