import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { measure, tagsFor } from './measure.ts';

test.each([
  [2, 1, 'low-latency'],
  [300, 3, 'io-bound'],
  [5000, 25, 'io-bound'],
  [30, 28, 'cpu-heavy'],
])('%d ms with %d ms of CPU is %s', (ms, cpuMsPerCall, tag) => {
  expect(tagsFor({ latencyMs: { p50: ms, p95: ms, max: ms }, cpuMsPerCall })).toEqual([tag]);
});

test.runIf(process.platform === 'linux')('the CPU of child processes counts', async () => {
  const spin = 'while (process.cpuUsage().user < 200_000);';
  const found = await measure(async () => execFileSync(process.execPath, ['-e', spin]), { calls: 1, concurrency: 1 });
  expect(found.cpuMsPerCall).toBeGreaterThan(180);
});
