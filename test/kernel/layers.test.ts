// The lint that holds the layering, on small trees that break each of its rules.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';

const SCRIPT = join(import.meta.dirname, '../../scripts/layers.js');

function lint(files: Record<string, string>) {
  const root = mkdtempSync(join(tmpdir(), 'longrein-layers-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  const { status, stderr } = spawnSync(process.execPath, [SCRIPT, root], { encoding: 'utf8' });
  return { status, stderr };
}

test('imports that follow the layers pass, and so do those of tests', () => {
  const files = {
    'base/a.ts': '',
    'base/a.test.ts': "import '../app/wiring.ts';",
    'plugins/memory/index.ts': "import { a } from '../../base/a.ts';",
    'app/wiring.ts': "import { memory } from '../plugins/memory/index.ts';",
  };
  expect(lint(files)).toEqual({ status: 0, stderr: '' });
});

test.each([
  [
    'Import cycle: base/a.ts > base/b.ts > base/a.ts',
    { 'base/a.ts': "import type {\n  B,\n} from './b.ts';", 'base/b.ts': "await import(\n  './a.ts'\n);" },
  ],
  [
    'kernel/journal comes before kernel/runtime',
    { 'kernel/journal/a.ts': "export * from '../runtime/b.ts';", 'kernel/runtime/b.ts': '' },
  ],
  [
    'Cycle between plug-ins',
    {
      'plugins/x/a.ts': "import '../y/b.ts';",
      'plugins/x/b.ts': '',
      'plugins/y/a.ts': "type B = import('../x/b.ts').B;",
      'plugins/y/b.ts': '',
    },
  ],
  ['may import plugins/memory', { 'app/cli.ts': "import '../plugins/memory/a.ts';", 'plugins/memory/a.ts': '' }],
  ['may use only kernel/plugin/public.ts', { 'plugins/channels/a.ts': "import '../../base/b.ts';", 'base/b.ts': '' }],
  ['uses `journal`', { 'plugins/channels/a.ts': 'const { journal } = host;' }],
  ['misc/a.ts is in no layer', { 'misc/a.ts': "import '../base/b.ts';", 'base/b.ts': '' }],
])('it reports "%s"', (problem, files) => {
  expect(lint(files)).toEqual({ status: 1, stderr: expect.stringContaining(problem) });
});
