// Each feature through each interface, on a project and on one in which everything is ten times as large.
// Growth should be near 1 where the answer keeps its size (a page, a turn, a search), and at most 10 elsewhere.
// Usage: node bench/interfaces.mjs [--cpu] [--postgres] [PATTERN], where PATTERN picks rows by "feature interface".
// --cpu gives processor time, for a busy Linux machine. It leaves out that of PostgreSQL, of which
// --postgres starts a throwaway server. The Python rows need `node scripts/python-env.js`.
import { randomInt } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { createHarness } from 'longrein';
import pg from 'pg';
import { startPostgres } from '../test/support/postgres-server.ts';
import { KEY } from './fleet-parts.mjs';
import { connect, PYTHON } from './interfaces/clients.mjs';
import { makeProject, user } from './interfaces/project.mjs';

const flag = { type: 'boolean' };
const { values, positionals } = parseArgs({ allowPositionals: true, options: { cpu: flag, postgres: flag } });
const chosen = new RegExp(positionals[0] ?? '', 'i');
const ROUNDS = { CLI: 2, other: 5 };
const fresh = () => crypto.randomUUID();

/** One task through all the interfaces that take one. */
const task = (make) => ({
  library: async (it) => completed(await it.harness.execute({ ...make(it), user })),
  CLI: (it) => {
    const { input, ...options } = make(it);
    return it.cli('run', ...it.as, ...Object.entries(options).flatMap(([key, value]) => [`--${key}`, value]), input);
  },
  HTTP: async (it) => completed(JSON.parse(await it.http('POST /v1/runs', make(it)))),
  MCP: (it) => {
    const { agent, ...args } = make(it);
    return it.mcp('tools/call', { name: `ask_${agent}`, arguments: args });
  },
  Python: (it) => it.python('execute', make(it)),
});

function completed({ status, error }) {
  if (status !== 'completed') throw new Error(`The run is ${status}. ${error?.message}`);
}

const { MCP: _, ...workflow } = task(({ size }) => ({ workflow: 'sum', input: String(size.steps) }));
const longTurn = task(() => ({ agent: 'clerk', session: 'long', input: 'And where is the parcel now?' }));

// What only reads comes first, so that it finds the store at its stated size.
const FEATURES = {
  'start, by itself': {
    library: async ({ file }) => (await createHarness(file)).close(),
    'CLI --help': ({ cli }) => cli('--help'),
    'CLI check': ({ cli }) => cli('check'),
    'CLI token': ({ cli, as }) => cli('token', ...as),
    'CLI prompts': ({ cli }) => cli('prompts'),
    'CLI worker': ({ cli }) => cli('worker', '--until-idle'),
  },
  'start with 50 OpenAPI operations': {
    library: async ({ apiFile }) => (await createHarness(apiFile)).close(),
    'CLI tools': ({ cli, apiFile }) => cli('tools', '-c', apiFile),
    'CLI runs': ({ cli, apiFile }) => cli('runs', '-c', apiFile),
  },
  'list 30 tools': {
    library: ({ harness }) => harness.tools.list({ user }),
    CLI: ({ cli }) => cli('tools'),
    HTTP: ({ http }) => http('GET /v1/tools'),
    MCP: ({ mcp }) => mcp('tools/list'),
    console: ({ http }) => http('GET /v1/agents'),
  },
  'search 30 tools': {
    library: ({ harness }) => harness.tools.search('late parcel', { user }),
    HTTP: ({ http }) => http('GET /v1/tools/search?query=late+parcel'),
  },
  'a page of 100 runs': {
    library: ({ harness }) => harness.runs.list(),
    CLI: ({ cli }) => cli('runs'),
    HTTP: ({ http }) => http('GET /v1/runs'),
    Python: ({ python }) => python('list_runs'),
    'console, sessions': ({ http }) => http('GET /v1/sessions'),
    'console, overview': ({ http }) => http('GET /v1/overview'),
    'console, audit': ({ http }) => http('GET /v1/audit/latest'),
  },
  'a page of runs of a session of 50 turns': {
    library: ({ harness }) => harness.runs.list({ user, session: 'long' }),
  },
  'show the last of 50 turns': {
    library: ({ harness, lastTurn }) => harness.runs.get(lastTurn),
    CLI: ({ cli, lastTurn }) => cli('runs', 'show', lastTurn),
    'HTTP events': ({ http, lastTurn }) => http(`GET /v1/runs/${lastTurn}/events`),
    Python: ({ python, lastTurn }) => python('get_run', { run_id: lastTurn }),
    'console, journal': ({ http, lastTurn }) => http(`GET /v1/runs/${lastTurn}/journal`),
    'console, request': ({ http, lastTurn }) => http(`GET /v1/runs/${lastTurn}/requests/1`),
  },
  'show the first of 50 turns': {
    library: ({ harness, firstTurn }) => harness.runs.events(firstTurn),
  },
  'tune from 150 runs': { CLI: ({ cli }) => cli('tune') },
  'show a run of 30 steps': {
    library: ({ harness, longRun }) => harness.runs.events(longRun),
    CLI: ({ cli, longRun }) => cli('runs', 'show', longRun),
    'HTTP events': ({ http, longRun }) => http(`GET /v1/runs/${longRun}/events`),
    'console, request': ({ http, longRun, size }) => http(`GET /v1/runs/${longRun}/requests/${size.steps}`),
  },
  'messages of 50 turns': {
    library: ({ harness }) => harness.sessions.messages('long', { user }),
    HTTP: ({ http }) => http('GET /v1/sessions/long/messages'),
    'HTTP useChat': ({ http }) => http('GET /v1/ui/clerk/long'),
  },
  'a page of 50 waits': {
    library: ({ harness }) => harness.waits.list(),
    CLI: ({ cli }) => cli('waits'),
    HTTP: ({ http }) => http('GET /v1/waits'),
    Python: ({ python }) => python('list_waits'),
  },
  'a page of 100 effects': {
    library: ({ harness }) => harness.effects.list(),
    CLI: ({ cli }) => cli('effects'),
    HTTP: ({ http }) => http('GET /v1/effects'),
    Python: ({ python }) => python('list_effects'),
  },
  'the usage of 200 runs, by user': {
    library: ({ harness }) => harness.usage({ by: ['user'] }),
    CLI: ({ cli }) => cli('usage', '--by', 'user'),
    HTTP: ({ http }) => http('GET /v1/usage?by=user'),
    Python: ({ python }) => python('usage', { by: 'user' }),
  },
  'export a user of 50 turns': {
    library: ({ harness }) => harness.export(user),
    CLI: ({ cli }) => cli('export', user.id, '--out', `${fresh()}.zip`),
    HTTP: ({ http }) => http(`GET /v1/users/${user.id}/export`),
    Python: ({ python }) => python('export_user', { user_id: user.id }),
  },
  'search 200 memories': {
    library: ({ harness }) => harness.memory.search('late kettle', { user }),
    CLI: ({ cli }) => cli('memory', 'search', '--user', user.id, 'late kettle'),
    HTTP: ({ http }) => http('POST /v1/memory/search', { query: 'late kettle' }),
    Python: ({ python }) => python('search_memory', { query: 'late kettle' }),
    'console, list': ({ http }) => http('GET /v1/memory'),
  },
  'export the audit': {
    library: ({ harness }) => Array.fromAsync(harness.audit.export()),
    CLI: ({ cli }) => cli('audit', 'export'),
    HTTP: ({ http }) => http('GET /v1/audit/export?format=csv'),
  },
  'verify the audit': {
    library: ({ harness }) => harness.audit.verify(),
    CLI: ({ cli }) => cli('audit', 'verify'),
  },
  'back up': {
    library: ({ harness, folder }) => harness.store.backup(`${folder}/${fresh()}`),
    CLI: ({ cli }) => cli('store', 'backup', fresh()),
  },
  'replay 30 steps': {
    library: ({ harness, longRun }) => harness.replay(longRun),
    CLI: ({ cli, longRun }) => cli('replay', longRun),
    console: ({ http, longRun }) => http(`POST /v1/runs/${longRun}/replay`),
  },
  'replay the last of 50 turns': { library: ({ harness, lastTurn }) => harness.replay(lastTurn) },
  'fork 30 steps': {
    library: ({ harness, longRun, size }) => harness.fork(longRun, { at: size.steps }),
    CLI: ({ cli, longRun, size }) => cli('fork', longRun, '--at', String(size.steps)),
    HTTP: ({ http, longRun, size }) => http(`POST /v1/runs/${longRun}/fork`, { at: size.steps }),
    Python: ({ python, longRun, size }) => python('fork', { run_id: longRun, at: size.steps }),
  },
  'a turn after 50': longTurn,
  'a write with `once`, after 100': task(() => ({ agent: 'clerk', input: `pay ${randomInt(1e6, 1e14)}` })),
  'hold, answer and release a session of 50 turns': {
    async library({ harness: { sessions } }) {
      await sessions.hold('long', { user, by: user });
      await sessions.say('long', { user, by: user, text: 'It comes today.' });
      await sessions.release('long', { user, by: user });
    },
    async HTTP({ http }) {
      for (const [action, more] of Object.entries({ hold: {}, say: { text: 'It comes today.' }, release: {} }))
        await http(`POST /v1/sessions/long/${action}`, { user: user.id, ...more });
    },
  },
  'a turn with 200 memories': { library: task(() => ({ agent: 'friend', input: 'Was my kettle late?' })).library },
  'a turn with 30 tools': { library: task(() => ({ agent: 'expert', input: 'Find my parcel.' })).library },
  'a chat that resends 50 turns': {
    'HTTP OpenAI': ({ http, chat }) => http('POST /v1/chat/completions', { model: 'clerk', messages: chat }),
  },
  'a result of 1,000 rows': task(({ size }) => ({ agent: 'clerk', input: `rows ${size.rows}` })),
  'an attachment of 50 KB': {
    library: task(({ letter }) => ({ agent: 'clerk', input: 'Read it.', attachments: [{ path: letter }] })).library,
    CLI: task(({ letter }) => ({ agent: 'clerk', input: 'Read it.', attach: letter })).CLI,
  },
  'call a tool for 1,000 rows': {
    library: ({ harness, size }) => harness.tools.call('orders', { count: size.rows }, { user }),
    HTTP: ({ http, size }) => http('POST /v1/tools/orders', { count: size.rows }),
    MCP: ({ mcp, size }) => mcp('tools/call', { name: 'orders', arguments: { count: size.rows } }),
  },
  'a workflow of 30 steps': workflow,
  'approve one of 50 waits': {
    library: ({ harness, waits }) => harness.decide(waits.pop(), { action: 'approve', operator: true }),
    CLI: ({ cli, waits }) => cli('waits', 'approve', waits.pop()),
    HTTP: ({ http, waits }) => http(`POST /v1/waits/${waits.pop()}`, { action: 'approve' }),
    Python: ({ python, waits }) => python('decide', { wait_id: waits.pop(), action: 'approve' }),
  },
  'add to 200 memories': {
    library: ({ harness }) => harness.memory.add({ user, text: `Order ${fresh()} came.` }),
    CLI: ({ cli }) => cli('memory', 'add', '--user', user.id, `Order ${fresh()} came.`),
    HTTP: ({ http }) => http('POST /v1/memory', { text: `Order ${fresh()} came.` }),
    Python: ({ python }) => python('add_memory', { text: `Order ${fresh()} came.` }),
  },
  'erase a user of 5 runs': {
    library: ({ harness, others }) => harness.erase({ id: others.pop() }),
    CLI: ({ cli, others }) => cli('erase', others.pop()),
    HTTP: ({ http, others }) => http(`DELETE /v1/users/${others.pop()}`),
  },
};

/** Of this process, the commands that have ended, and the Python client. */
function cpuMs({ pythonMs }) {
  const { user: own, system } = process.cpuUsage();
  const [childUser, childSystem] = readFileSync('/proc/self/stat', 'utf8').split(' ').slice(15, 17).map(Number);
  return (own + system) / 1000 + (childUser + childSystem) * 10 + pythonMs();
}

/**
 * The least time of each project. They take turns, so that they meet the same machine. So all but the commands are
 * warm: the first read of a session with masked values costs one load of its state more.
 */
async function measure(projects, rounds, work) {
  const now = values.cpu ? cpuMs : () => performance.now();
  const least = projects.map(() => Infinity);
  for (let round = 0; round < rounds; round++) {
    for (const [index, project] of projects.entries()) {
      const start = now(project);
      await work(project);
      least[index] = Math.min(least[index], now(project) - start);
    }
  }
  return least;
}

const server = values.postgres ? await startPostgres() : undefined;
process.on('exit', () => server?.remove());

async function open(scale) {
  if (!server) return connect(await makeProject(scale));
  const admin = new pg.Client(server.url);
  await admin.connect();
  await admin.query(`CREATE DATABASE scale_${scale}`).finally(() => admin.end());
  return connect(await makeProject(scale, { store: new URL(`scale_${scale}`, server.url).href, key: KEY }));
}

const projects = [await open(1), await open(10)];
console.log('| Feature, at the small size | Interface | small, ms | large, ms | growth |');
console.log('| --- | --- | ---: | ---: | ---: |');
for (const [feature, ways] of Object.entries(FEATURES)) {
  for (const [way, work] of Object.entries(ways)) {
    if (!chosen.test(`${feature} ${way}`) || (way === 'Python' && !existsSync(PYTHON))) continue;
    try {
      const [small, large] = await measure(projects, way.startsWith('CLI') ? ROUNDS.CLI : ROUNDS.other, work);
      console.log(`| ${feature} | ${way} | ${[small, large, large / small].map((it) => it.toFixed(1)).join(' | ')} |`);
    } catch (error) {
      console.error(`${feature}, ${way}: ${error.message}`);
      process.exitCode = 1;
    }
  }
}
for (const project of projects) await project.close();
