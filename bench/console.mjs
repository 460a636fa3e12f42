// How long each page of the console takes to be usable with a million runs and 10,000 open approvals. Needs Chromium.
// node bench/console.mjs STORE [--runs N] [--waits N] [--tries N] [--only TEXT]
// STORE is a SQLite file or the URL of an empty PostgreSQL database. The first call fills it, and later ones reuse it.
// A page is loaded anew, with its scripts in the browser's cache, and timed until its last part is there.
// The last row is the time from one person's click on Confirm until a colleague's open case shows the decision.
import { execFileSync } from 'node:child_process';
import { parseArgs } from 'node:util';
import { chromium } from 'playwright-core';
import { fill, openHarness } from './console/store.mjs';

const text = (value) => ({ type: 'string', default: value });
const options = { runs: text('1000000'), waits: text('10000'), tries: text('3'), only: text('') };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const [store] = positionals;
if (!store) throw new Error('Name the store: node bench/console.mjs /tmp/console.db');

await using harness = await openHarness(store);
await fill(harness, store, { runs: Number(values.runs), waits: Number(values.waits) });
const [[long], [wait]] = [
  await harness.runs.list({ session: 'long' }),
  await harness.waits.list({ kind: 'approval', limit: 1 }),
];
const [copied] = await harness.runs.list({ session: 'session-100' });
const day = new Date(Date.parse(copied.createdAt) + 10 * 86_400_000).toISOString().slice(0, 10);

const [ROW, ENTRY, CHART, NONE] = ['td', '.entries li', '.recharts-legend-item', '.empty'];
/** The address, what must be there, and the tenant of the person. */
const PAGES = [
  ['/overview', CHART],
  ['/overview', CHART, 'small'],
  ['/runs', ROW],
  ['/runs', ROW, 'small'],
  ['/runs?status=failed', ROW],
  ['/runs?status=cancelled', NONE],
  ['/runs?agent=rare&status=completed', ROW],
  ['/runs?user=user-77', ROW],
  ['/runs?session=session-77', ROW],
  [`/runs?from=${day}&to=${day}`, ROW],
  [`/runs/${wait.runId}`, '.wait textarea'],
  [`/runs/${long.id}`, `main:has(${CHART}) .waterfall button`],
  ['/runs/session?user=staff&session=chat', 'article'],
  ['/costs', `main:has(${CHART}) td`],
  ['/costs?by=user', ROW],
  ['/inbox', ENTRY],
  ['/inbox', NONE, 'small'],
  ['/inbox?kind=unknown-outcome', NONE],
  ['/inbox?user=user-777', ENTRY],
  ['/inbox?show=mine', NONE],
  ['/inbox?show=forks', '.entries .empty'],
  [`/inbox?wait=${wait.id}`, `.desk:has(${ENTRY}):has(.line) .schema-form textarea`],
  ['/sessions', ENTRY],
  ['/sessions', ENTRY, 'small'],
  ['/sessions?customer=user-77', ENTRY],
  ['/chat?session=chat', 'main:has(.conversations small) .said'],
  ['/tools', 'summary'],
  ['/prompts', NONE],
  ['/memory', NONE],
  ['/evals', NONE],
  ['/audit', ROW],
  ['/audit', `${ROW}, ${NONE}`, 'small'],
  ['/audit?user=user-77', ROW],
].filter(([path]) => path.includes(values.only));

const { url } = await harness.serve({ port: 0 });
const browser = await chromium.launch({
  executablePath: execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
  args: ['--disable-gpu', '--disable-quic', '--disable-background-networking'],
});

async function signedIn(id, tenant) {
  const page = await browser.newPage({ locale: 'en' });
  await page.goto(url);
  const token = await harness.token({ id, tenant, roles: ['staff'] });
  await page.evaluate((value) => localStorage.setItem('longrein.token', value), token);
  return page;
}

/** In the page. The times are from the start of its navigation. */
function timesWhenShown(selector) {
  const isLoading = [...document.querySelectorAll('.empty')].some((it) => it.textContent === 'Loading…');
  if (isLoading || !document.querySelector(selector)) return false;
  const slowest = Math.max(
    ...performance
      .getEntriesByType('resource')
      .filter((it) => it.initiatorType === 'fetch')
      .map((it) => it.duration),
  );
  return { usableMs: performance.now(), slowestRequestMs: slowest };
}

/** On a busy machine, the CPU times of the server and of the page's main thread say more than the clock does. */
async function withCpu(page, measure) {
  const session = await page.context().newCDPSession(page);
  await session.send('Performance.enable', { timeDomain: 'threadTicks' });
  const before = process.cpuUsage();
  const times = await measure();
  const { user, system } = process.cpuUsage(before);
  const { metrics } = await session.send('Performance.getMetrics');
  await session.detach();
  const pageCpuMs = metrics.find(({ name }) => name === 'TaskDuration').value * 1000;
  return { ...times, nodeCpuMs: (user + system) / 1000, pageCpuMs };
}

async function load(page, path, selector) {
  await page.goto('about:blank');
  return withCpu(page, async () => {
    await page.goto(`${url}/#${path}`, { waitUntil: 'commit' });
    return (await page.waitForFunction(timesWhenShown, selector, { timeout: 60_000 })).jsonValue();
  });
}

/** The wait is a new one, so the store keeps its 10,000. */
async function decide(decider, colleague) {
  const { waits } = await harness.execute({ agent: 'usual', user: { id: 'user-1' }, input: 'Refund order 1' });
  for (const page of [decider, colleague]) await load(page, `/inbox?wait=${waits[0].id}`, '.schema-form textarea');
  await decider.getByText('Also here: colleague').waitFor();
  await decider.getByRole('button', { name: 'Approve', exact: true }).click();
  const confirm = await decider.getByRole('button', { name: 'Confirm' }).elementHandle();
  return withCpu(colleague, async () => {
    const shown = colleague.waitForFunction(
      () => document.querySelector('.wait').textContent.includes('Approved by') && Date.now(),
    );
    const clickedMs = await confirm.evaluate((button) => (button.click(), Date.now()));
    return { usableMs: (await (await shown).jsonValue()) - clickedMs };
  });
}

const results = {};

async function record(name, measure) {
  const tries = [];
  while (tries.length < values.tries) tries.push(await measure());
  const median = (key) => Math.round(tries.map((each) => each[key]).toSorted((a, b) => a - b)[tries.length >> 1]);
  results[name] = {
    firstMs: Math.round(tries[0].usableMs),
    ...Object.fromEntries(Object.keys(tries[0]).map((key) => [key, median(key)])),
  };
}

try {
  const [usual, small] = [await signedIn('staff'), await signedIn('staff', 'small')];
  for (const [path, selector, tenant] of PAGES) {
    const name = path.replace(long.id, '1000_STEPS').replace(/(run|wait)_\w+/, 'ID');
    await record(tenant ? `${name}, small tenant` : name, () => load(tenant ? small : usual, path, selector));
    // An open page would go on asking, at the next one's cost.
    await (tenant ? small : usual).goto('about:blank');
  }
  if ('decision'.includes(values.only)) {
    const colleague = await signedIn('colleague');
    await record("A decision, on a colleague's screen", () => decide(usual, colleague));
  }
} finally {
  console.table(results);
  await browser.close();
}
