import { expect, test } from 'vitest';
import { keepingFolder } from './kept-folder.ts';

function newSession(change: (kept: [string, string][]) => [string, string][]) {
  const variables = new Map();
  const execute = keepingFolder('run_code', ({ kept }) => ({ found: kept, kept: change(kept) }));
  return async (callId: string) => (await execute({}, { callId, state: variables })).found;
}

test('a call that runs again after a crash finds the folder as it first did', async () => {
  const call = newSession(([[, id] = ['', '']]) => [['log.txt', `${id}x`]]);
  await call('call_1');
  expect([await call('call_2'), await call('call_2')]).toEqual([[['log.txt', 'x']], [['log.txt', 'x']]]);
  expect(await call('call_3')).toEqual([['log.txt', 'xx']]);
});

test('too many files are refused', async () => {
  const call = newSession(() => Array.from({ length: 41 }, (_, n) => [`${n}.txt`, 'id']));
  await expect(call('call_1')).rejects.toThrow('keeps 40 files at most');
});
