import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createHarness } from '../../src/index.ts';
import { OPERATOR } from '../support/harness.ts';
import { tempFolder } from '../support/stores.ts';

const MODULE = `
  const tool = (name, effect, execute) => ({ name, description: name, inputSchema: { type: 'object' }, effect, execute });
  export const tools = [
    tool('echo', 'read', (args) => args),
    tool('book', 'write', () => ({ id: 'B1' })),
    tool('unbook', 'write', (args) => void (globalThis.unbooked = args)),
  ];
  export const coded = { name: 'coded', run: (flow, input) => flow.tool('a', 'echo', input) };`;

async function open(workflows: string) {
  vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  const folder = tempFolder();
  writeFileSync(join(folder, 'code.mjs'), MODULE);
  writeFileSync(join(folder, 'longrein.yaml'), `tools: code.mjs\nretry: { attempts: 0 }\nworkflows:${workflows}`);
  const harness = await createHarness(join(folder, 'longrein.yaml'));
  onTestFinished(() => harness.close());
  return harness;
}

test('a sequence passes values on, keeps their types, and falls back when a field is empty', async () => {
  const harness = await open(`
  - code.mjs
  - name: w
    steps:
      - key: first
        tool: echo
        args: { id: '' }
        expect: id
        fallback: { tool: echo, args: { id: '{{ input.count }}', note: '{{input.note?}}' } }
      - key: second
        tool: echo
        args: { list: ['{{steps.first.id}}'], text: '{{user.id}} said {{input.said}}' }`);
  const run = await harness.execute({ workflow: 'w', input: { count: 3, said: '{{user}}' } });
  expect(run.output).toEqual({ list: [3], text: 'local said {{user}}' });
  expect((await harness.execute({ workflow: 'coded', input: { a: 1 } })).output).toEqual({ a: 1 });
  expect((await harness.execute({ workflow: 'w', input: {} })).error.message).toBe('{{input.count}} has no value.');
});

test('a sequence goes past a question only on a yes, and is undone on a no', async () => {
  const harness = await open(`
  - name: w
    output: 'Booked {{steps.booking.id}}'
    steps:
      - { key: booking, tool: book, compensate: { tool: unbook, args: { id: '{{result.id}}' } } }
      - { key: confirm, ask: 'Keep {{steps.booking.id}}?' }`);
  const answer = async (action, more = {}) => {
    const { waits } = await harness.execute({ workflow: 'w', input: {} });
    expect(waits[0].message).toBe('Keep B1?');
    return harness.decide(waits[0].id, { action, ...more, ...OPERATOR });
  };
  expect((await answer('approve')).text).toBe('Booked B1');
  expect((await answer('deny')).error.code).toBe('step_denied');
  expect((await answer('resolve', { result: 'No!' })).error.code).toBe('step_denied');
  expect(globalThis.unbooked).toEqual({ id: 'B1' });
});

test.each([
  ['{ key: a, tool: ecko }', /longrein.yaml:7: "ecko" is not a tool.*"echo"/s],
  ['{ key: a, agent: x, input: Hi }', /:7: "x" is not an agent/],
  ['{ key: a, tool: echo, args: { x: "{{steps.b}}" } }', /:7: "b" is not an earlier step/],
  ['{ key: a, tool: echo, args: { x: "{{inputs.b}}" } }', /:7: {{inputs}} is not known.*"input"/s],
  ['{ key: a, tool: echo, args: { x: {{input.b}} } }', /:7: .*quotes/s],
  ['{ key: a, tool: echo, fallback: { tool: no } }', /:7: "no" is not a tool/],
  ['{ key: a, tool: echo, fallbak: x }', /:7: unknown key "fallbak".*"fallback"/s],
  ['{ key: zero, sleep: 1s }', /:7: two steps have the key "zero"/],
  ['{ key: a, sleep: soon }', /:7: .*sleep is wrong/],
  ['{ tool: echo }', /:7: .*key is missing/],
])('the step %s is refused with its line', async (step, message) => {
  await expect(open(`\n  - name: w\n    steps:\n      - { key: zero, tool: echo }\n      - ${step}`)).rejects.toThrow(
    message,
  );
});
