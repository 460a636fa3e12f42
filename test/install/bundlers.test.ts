// An app that bundles the built package with esbuild, in a project that has none of the optional packages.
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { chatServer, streamOf, wireCall } from '../support/chat-server.ts';
import { ROOT } from '../support/needs.ts';
import { tempFolder, TEST_KEY } from '../support/stores.ts';

const SECRETS = ['DE89370400440532013000', '4111111111111111', '11010519491231002X'];
const BANNERS = { cjs: '', esm: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);" };

function newApp() {
  const folder = tempFolder();
  cpSync(join(import.meta.dirname, 'project/bundled.mjs'), join(folder, 'app.mjs'));
  for (const path of ['package.json', 'dist/bundle'])
    cpSync(join(ROOT, path), join(folder, 'node_modules/longrein', path), { recursive: true });
  for (const name of Object.keys(JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).dependencies)) {
    mkdirSync(dirname(join(folder, 'node_modules', name)), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), join(folder, 'node_modules', name));
  }
  return join(folder, 'app.mjs');
}

test.for([
  ['cjs', 'app.cjs'],
  ['esm', 'app.mjs'],
])('a bundle as %s is under 6 MB, and masks and calls tools from an empty folder', async ([format, name]) => {
  const outfile = join(tempFolder(), name);
  const options = { bundle: true, minify: true, platform: 'node', format, banner: { js: BANNERS[format] } };
  expect((await build({ ...options, entryPoints: [newApp()], outfile })).warnings).toEqual([]);
  console.log(`The bundle as ${format} has ${statSync(outfile).size} bytes.`);
  expect(statSync(outfile).size).toBeLessThan(6_000_000);

  const asked: string[] = [];
  const { baseUrl } = await chatServer(({ messages }) => {
    const { role, content } = messages.at(-1);
    if (role === 'tool') return streamOf({ content });
    asked.push(JSON.stringify(messages));
    return streamOf({ tool_calls: [wireCall('refund', {})] });
  });
  const input = `Refund to ${SECRETS.join(' or ')}, please.`;
  const { stdout } = await promisify(execFile)(process.execPath, [name, baseUrl, input], {
    cwd: dirname(outfile),
    env: { LONGREIN_KEY: TEST_KEY },
  });
  expect(stdout).toContain('Refunded.');
  expect(asked).toEqual([expect.stringContaining('Refund to ')]);
  for (const secret of SECRETS) expect(asked[0]).not.toContain(secret);
});
