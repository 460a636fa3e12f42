// A snapshot is trusted while the versions are the same, so a fold that changes under its version corrupts sessions.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { kernelFingerprint, pluginFingerprint } from '../../test/fold/fingerprint.ts';
import { IN_CI, ROOT } from '../../test/support/needs.ts';
import { FOLD_VERSION } from '../kernel/runtime/fold/fold.ts';
import { SessionFolder } from '../kernel/runtime/fold/folder.ts';
import { PLUGINS } from './wiring.ts';

const plugins = Object.values(PLUGINS).flatMap(({ events }) => events ?? []);

function expectRecorded(name: string, version: number, fingerprint: string, where: string) {
  const path = `test/fold/versions/${name}.txt`;
  const file = join(ROOT, path);
  const line = `${version} ${fingerprint}\n`;
  const recorded = () => (existsSync(file) ? readFileSync(file, 'utf8') : '0');
  const last = Number.parseInt(recorded());
  if (version > last && !IN_CI) writeFileSync(file, line);
  const mend =
    version > last
      ? `Run \`npm run test:fast\` and commit ${path}.`
      : `The fold of ${name} is not that of version ${last}. Set ${where} to ${last + 1}, run this test again and commit ${path}. If version ${last} has never left your branch, delete that file instead.`;
  expect(line, mend).toBe(recorded());
}

test("the kernel's fold is the one that its version names", () => {
  expectRecorded('kernel', FOLD_VERSION, kernelFingerprint(), 'FOLD_VERSION');
});

test.for(plugins)('the fold of $name is the one that its version names', (plugin) => {
  expectRecorded(plugin.name, plugin.version, pluginFingerprint(plugin), 'the `version` of its events');
});

test("a changed rule changes the kernel's fingerprint", () => {
  class Forgetful extends SessionFolder {
    override fold(state, event) {
      if (event.type !== 'untrusted.entered') super.fold(state, event);
    }
  }
  expect(kernelFingerprint(new Forgetful([]))).not.toBe(kernelFingerprint());
});

test("a plug-in's fingerprint follows what it does and keeps, and not how that is written", () => {
  const of = (reducers, initial = () => ({ runs: 0 })) => {
    const plugin = { name: 'counter', version: 1, initial, reducers };
    return pluginFingerprint(plugin);
  };
  const counting = { 'run.started': (own) => void (own.runs = own.runs + 1) };
  const changed = [
    of(counting),
    of({ 'run.started': (own) => void (own.runs += 2) }),
    of({ 'run.started': (own, _event, session) => void session.notes.push(String(own.runs++)) }),
    of(counting, () => ({ runs: 0, last: undefined })),
    of({ ...counting, 'counter.reset': (own) => void (own.runs = 0) }),
    of({ ...counting, 'counter.reset': (own) => void (own.runs = 1) }),
  ];
  expect(new Set(changed).size).toBe(changed.length);
  expect(of({ 'run.started': (state) => void (state.runs += 1) })).toBe(changed[0]);
});
