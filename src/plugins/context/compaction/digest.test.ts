import { expect, test } from 'vitest';
import { findWrites } from './digest.ts';

test.each([
  ['Not run: a person denied this call.', 0],
  ['The outcome is unknown: this call may have taken effect. Do not repeat it; a person will check.', 1],
  ['The agent "clerk" did not finish (cancelled): The run was cancelled. Part of its task may have been done.', 1],
])('a write that ended with %j is carried over %i times', (content, times) => {
  const messages = [
    { role: 'assistant', content: '', calls: [{ id: 'c', name: 'pay', arguments: '{}' }] },
    { role: 'tool', callId: 'c', name: 'pay', content, isError: true },
  ];
  expect(findWrites(messages, () => true, String)).toHaveLength(times);
});
