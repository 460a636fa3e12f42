import { ownCpuMs } from '../fleet-parts.mjs';

export const median = (list) => list.toSorted((a, b) => a - b)[list.length >> 1];

/** The CPU time that this process spends while `work` runs. */
export async function cpuMsFor(work) {
  const before = ownCpuMs();
  await work();
  return ownCpuMs() - before;
}

/** The median of each case's figure. The cases take turns, so that the machine's moods touch all alike. */
export async function inTurns(cases, { rounds, warmUp = 0 }) {
  const figures = Object.fromEntries(Object.keys(cases).map((name) => [name, []]));
  for (let round = 0; round < warmUp + rounds; round++)
    for (const [name, measure] of Object.entries(cases)) figures[name].push(await measure());
  return Object.fromEntries(Object.entries(figures).map(([name, list]) => [name, median(list.slice(warmUp))]));
}
