// What step 1,000 of a run costs more than step 10, for Longrein and for the kit's floor, side by side.
// Usage, after `npm run bench` has set the kit up: node bench/long-session.mjs
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

// The floor stops at 2,000 messages, which is just short of 1,000 steps.
const [STEPS, ROUNDS, WINDOW] = [998, 5, 50];
const kit = join(tmpdir(), 'longrein-peers');
const { prompt, record } = await import(join(kit, 'workload.mjs'));
const mock = fork(join(kit, 'mock.mjs'));
const [baseURL] = await once(mock, 'message');
const folder = mkdtempSync(join(tmpdir(), 'long-session-'));
const median = (list) => list.toSorted((a, b) => a - b)[list.length >> 1];

let stamps = [];
const lookup = async ({ key }) => (stamps.push(performance.now()), record(key));
const peers = [];
for (const [name, path] of [
  ['floor-sqlite', join(kit, 'drivers/floor-sqlite/driver.mjs')],
  ['longrein-sqlite', './sqlite.mjs'],
]) {
  const driver = await (await import(path)).create({ baseURL, lookup, file: join(folder, `${name}.db`) });
  peers.push({ name, driver, early: [], late: [] });
}

for (let round = 0; round <= ROUNDS; round++) {
  for (const { driver, early, late } of peers) {
    const id = crypto.randomUUID();
    stamps = [];
    await driver.run(id, prompt(id, STEPS));
    // The first round warms up.
    if (round === 0) continue;
    early.push((stamps[WINDOW] - stamps[0]) / WINDOW);
    late.push((stamps.at(-1) - stamps.at(-1 - WINDOW)) / WINDOW);
  }
}

console.log(`| ms per step | first ${WINDOW} | last ${WINDOW} of ${STEPS} | growth |\n| --- | ---: | ---: | ---: |`);
for (const { name, driver, early, late } of peers) {
  const figures = [median(early), median(late), median(late) - median(early)];
  console.log(`| ${name} | ${figures.map((ms) => ms.toFixed(2)).join(' | ')} |`);
  await driver.close();
}
mock.kill();
rmSync(folder, { recursive: true });
