// The share of requests that extend the one before, in tau-bench's conversations with cards, artifacts, memory and
// skills mixed in. Two workers take the turns by turns. The first request after a compaction is not counted.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { createHarness } from 'longrein';
import { replayMixed } from '../../../test/context/prefix.ts';
import { KEY } from '../../fleet-parts.mjs';

export async function measure({ store }) {
  const tau = join(import.meta.dirname, '../../../../shared/data/tau');
  const lines = gunzipSync(readFileSync(join(tau, 'conversations.jsonl.gz')))
    .toString()
    .trim()
    .split('\n');
  const scratch = mkdtempSync(join(tmpdir(), 'bench-prefix-'));
  const open = (config) => createHarness({ ...config, store, key: KEY, log() {} });
  const replaying = replayMixed(
    open,
    lines.map((line) => JSON.parse(line)),
    { tau, scratch },
  );
  const { extending, compacted, broken } = await replaying.finally(() => rmSync(scratch, { recursive: true }));
  for (const example of broken.slice(0, 3)) console.error(example);
  const all = extending + broken.length;
  const from = `${extending} of ${all} in ${lines.length} conversations, and ${compacted} after a compaction`;
  return [
    { path: 'Requests that extend the one before, in percent', figure: (100 * extending) / all, goal: 100, from },
  ];
}
