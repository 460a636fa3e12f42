// The time to replay the tau conversations, beside the time to record them against a local mock.
import { DOMAINS, openTau } from '../test/evals/tau-recording.ts';

const rows = [];
for (const domain of DOMAINS) {
  const { harness, conversations, record, disconnect } = await openTau(domain, ':memory:');
  const startedAtMs = performance.now();
  const runs = await record(conversations);
  const recordMs = performance.now() - startedAtMs;
  disconnect();
  let differing = 0;
  for (const { id } of runs) if (!(await harness.replay(id)).same) differing++;
  const replayMs = performance.now() - startedAtMs - recordMs;
  await harness.close();
  rows.push({
    domain,
    runs: runs.length,
    differing,
    recordMs: Math.round(recordMs),
    replayMs: Math.round(replayMs),
    ratio: (replayMs / recordMs).toFixed(2),
  });
}
console.table(rows);
