import { readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as pause } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Confined } from '../../src/sandbox/confined.ts';
import { openMacos } from '../../src/sandbox/macos.ts';
import { policyOf } from '../../src/sandbox/policy.ts';
import { findProgram, viewOf } from '../../src/sandbox/view.ts';
import { project } from '../support/cli.ts';
import { describeWith } from '../support/needs.ts';
import { listen } from '../support/ports.ts';
import { folderWith, openTools } from './open-tools.ts';

const inputSchema = { type: 'object', properties: { a: {}, b: {} } };
const declared = (more: object) => ({ name: 'tool', description: 'A tool.', inputSchema, timeout: '30s', ...more });

async function openOne(more: object, config = {}) {
  const opened = await openTools([declared(more)], config);
  return { ...opened, call: (args = {}, task = {}) => opened.call('tool', args, task) };
}

function twoServers() {
  const servers = ['listed', 'other'].map((name) => createServer((_, response) => response.end(name)));
  onTestFinished(() => servers.forEach((server) => server.close()));
  return Promise.all(servers.map(listen));
}

const moduleOf = (code: string, name = 'tool.mjs') => join(folderWith({ [name]: code }), name);

describeWith('bubblewrap', findProgram('bwrap'), 'confined tools', () => {
  test("say how to reach an import that is hidden in the project's root", async () => {
    const { cli } = project({
      'longrein.yaml': 'tools: [{ name: sum, description: Adds., input_schema: { type: object }, module: sum.js }]',
      'sum.js': "export { default } from './helper.js';",
      'helper.js': 'export default () => 1;',
    });
    expect((await cli(['tools', 'call', 'sum'])).stderr).toMatch(/helper\.js[^]*hides it.*`sandbox\.read`/);
  });

  describe('a process', () => {
    test('gets its arguments as JSON, and its script is found beside a YAML file', async () => {
      const folder = folderWith({
        'add.yaml':
          'name: add\ndescription: Adds.\ninput_schema: { type: object }\nprocess: { command: ./add.sh, output: json }',
        'add.sh': '#!/bin/sh\necho "{\\"got\\": $(cat)}"',
      });
      const { call } = await openTools([join(folder, 'add.yaml')]);
      expect((await call('add', { a: 'é' })).json()).toEqual({ got: { a: 'é' } });
    });

    test('gets each argument as one word that no shell reads', async () => {
      const { call } = await openOne({ process: { command: 'printf', args: ['[%s]', '{a}', '--b={b}'] } });
      expect((await call({ a: 'x; $(id) "y" *', b: '-z' })).text).toBe('[x; $(id) "y" *][--b=-z]');
      expect((await call({ a: [1, -2, 'p q'] })).text).toBe('[1][-2][p q][--b=]');
      expect((await call({ a: '--help' })).error).toContain('would read it as an option');
      expect((await call({ a: 'a\0b' })).error).toContain('NUL');
    });

    test.each([
      [{ process: { command: 'sh', args: ['-c', 'echo {a}'] } }, 'into a script'],
      [{ process: { command: 'env', args: ['python3', '-c', 'print({a})'] } }, 'into a script'],
      [{ process: { command: 'node', args: ['--import', './a.js', '-e', 'f({a})'] } }, 'into a script'],
      [{ process: { command: 'bash', args: ['-c', '-e', 'echo {a}'] } }, 'into a script'],
      [{ process: { command: 'sh', stdin: 'echo {a}' } }, 'into a script'],
      [{ process: { command: 'python3', args: ['-'], stdin: 'print({a})' } }, 'into a script'],
      [{ process: { command: 'awk', args: ['-F', ',', '$1 == "{a}"', 'a.csv'] } }, 'into a script'],
      [{ process: { command: 'psql', args: ['-c', "SELECT * FROM t WHERE a = '{a}'"] } }, 'into SQL'],
      [{ process: { command: 'sqlite3', args: ['a.db'], stdin: 'delete from t where a = {a};' } }, 'into SQL'],
      [{ process: { command: 'echo', args: ['{c}'] } }, 'not in its input schema'],
      [{ process: { command: 'ls -l' } }, 'into `args`'],
      [{ module: 'missing.mjs' }, 'which is no file'],
      [{ process: { command: 'true' }, sandbox: { memory: 512 } }, "such as '512MB'"],
      [{ process: { command: 'true' }, sandbox: { network: ['https://a.example'] } }, 'a host such as'],
    ])('is refused at the start if declared as %j', async (more, problem) => {
      await expect(openOne(more)).rejects.toThrow(problem);
    });

    test('that fails leaves an unknown outcome only if it could have done something', async () => {
      const process = { command: 'sh', args: ['-c', 'echo why >&2; exit "$0"', '{a}'], noEffectCodes: 3 };
      const sealed = await openOne({ process });
      expect((await sealed.call({ a: 1 })).error).toBe('tool ended with exit code 1.\nwhy');
      const open = await openOne({ process, sandbox: { write: folderWith({}) } });
      expect((await open.call({ a: 3 })).error).toContain('exit code 3');
      expect((await open.call({ a: 1 })).run.waits).toMatchObject([{ kind: 'unknown-outcome' }]);
    });

    test('that floods its output is stopped', async () => {
      const { call } = await openOne({ process: { command: 'head', args: ['-c', '40000000', '/dev/zero'] } });
      expect((await call()).error).toContain('output passed 16 MB');
    });

    test('that is not installed is reported, to the operator too', async () => {
      const { call, logged } = await openOne({ process: { command: 'no-such-program' } });
      expect((await call()).error).toContain('There is no program');
      expect(logged).toMatchObject([{ level: 'error' }]);
    });

    test('cannot see the store in a folder that it may read, or be given that folder to write to', async () => {
      const folder = folderWith({ note: 'a note' });
      const config = { store: join(folder, 'app.db'), key: undefined };
      const process = { command: 'cat', args: ['{a}'] };
      const { call } = await openOne({ process, sandbox: { read: folder } }, config);
      expect((await call({ a: join(folder, 'note') })).text).toBe('a note');
      for (const name of ['app.db', 'app.db.key', 'app.db-wal'])
        expect((await call({ a: join(folder, name) })).error).toContain('Permission denied');
      const writer = await openOne({ process, sandbox: { write: folder } });
      expect((await writer.call()).error).toContain('which holds the store');
    });

    test('tunnels through the proxy to a listed port only', async () => {
      const [listed, other] = await twoServers();
      const process = { command: 'curl', args: ['-sS', '--proxytunnel', '{a}'] };
      const { call } = await openOne({ effect: 'read', process, sandbox: { network: [`localhost:${listed}`] } });
      expect((await call({ a: `localhost:${listed}` })).text).toBe('listed');
      expect((await call({ a: `localhost:${other}` })).error).toContain('403');
    });

    test('may be the Python on the path, however it is installed', async () => {
      const script = join(
        folderWith({ 'add.py': 'import json, sys\nprint(sum(json.load(sys.stdin).values()))' }),
        'add.py',
      );
      const { call } = await openOne({ process: { command: 'python3', args: [script] } });
      expect((await call({ a: 1, b: 2 })).text).toBe('3');
    });

    test('dies with a harness that is killed', async () => {
      const beats = join(folderWith({ beats: '' }), 'beats');
      const process = { command: 'sh', args: ['-c', 'for i in $(seq 300); do echo >> "$0"; sleep 0.05; done', beats] };
      const tool = declared({ process, sandbox: { write: beats } });
      const main = `import { createHarness } from 'longrein';
        await (await createHarness({ tools: [${JSON.stringify(tool)}] })).tools.call('tool', {})`;
      const { child, ended } = project({ 'main.js': main }).startNode(['main.js'], { LONGREIN_CGROUP: 'off' });
      await expect.poll(() => readFileSync(beats).length).toBeGreaterThan(0);
      child.kill('SIGKILL');
      await ended;
      const [before, after] = [
        await pause(200).then(() => readFileSync(beats)),
        await pause(300).then(() => readFileSync(beats)),
      ];
      expect(after).toEqual(before);
    });

    test('runs unconfined with `sandbox: false`', async () => {
      const note = join(folderWith({ note: 'a note' }), 'note');
      const { call } = await openOne({ process: { command: 'cat', args: ['{a}'] }, sandbox: false });
      expect((await call({ a: note })).text).toBe('a note');
    });
  });

  describe('a module', () => {
    test('may be TypeScript with imports, knows its caller, and can print and use files', async () => {
      const folder = folderWith({
        'package.json': '{"type":"module"}',
        'node_modules/twice/index.js': 'module.exports = (n) => 2n * BigInt(n)',
        'tools/name.ts': 'export const name: string = "out.bin"',
        'tools/tool.ts': `import twice from 'twice'; import { name } from './name.ts';
          export async function run({ a }: { a: number }, { user, artifacts }) {
            console.log('{"type":"returned"}');
            const { id } = await artifacts.put({ name, data: new Uint8Array([0, 255, 10]) });
            return { twice: twice(a), user: user.id, back: [...(await artifacts.get(id)).data] };
          }`,
      });
      const { call } = await openOne({ module: { path: join(folder, 'tools/tool.ts'), export: 'run' } });
      const { json, run } = await call({ a: 21 }, { user: { id: 'ann' } });
      expect(json()).toEqual({ twice: '42', user: 'ann', back: [0, 255, 10] });
      expect(run.artifacts).toMatchObject([{ name: 'out.bin', bytes: 3 }]);
    });

    test('says by a ToolError that nothing happened, and by anything else that it may have', async () => {
      const module = moduleOf(`export default ({ a }) => { throw Object.assign(new Error('No.'), { name: a }) }`);
      const { call } = await openOne({ module, sandbox: { write: folderWith({}) } });
      expect((await call({ a: 'ToolError' })).error).toBe('No.');
      expect((await call({ a: 'Error' })).run.waits).toMatchObject([{ kind: 'unknown-outcome' }]);
    });

    test('that exits, or writes into the channel, fails its own call only', async () => {
      const module = moduleOf(`import { writeSync } from 'node:fs';
        export default ({ a }) => a === 'exit' ? process.exit(7) : a === 'junk' ? writeSync(4, 'junk\\n') : 'fine'`);
      const { call } = await openOne({ module });
      expect((await call({ a: 'exit' })).error).toContain('exit code 7');
      expect((await call({ a: 'junk' })).error).toContain('broke the protocol');
      expect((await call()).text).toBe('fine');
    });

    test('that cannot be loaded has done nothing, and works once it is mended', async () => {
      const module = moduleOf('export const other = 1');
      const { call } = await openOne({ module, sandbox: { write: folderWith({}) } });
      expect((await call()).error).toContain('no function as its export "default"');
      for (const version of [1, 2]) {
        writeFileSync(module, `export default () => ${version}`);
        utimesSync(module, version, version);
        expect((await call()).text).toBe(String(version));
      }
    });

    test('that leaves a loop running is ended while it is idle', async () => {
      const module = moduleOf(`let calls = 0;
        export default () => { setTimeout(() => { for (const until = Date.now() + 20000; Date.now() < until; ); }, 50); return ++calls }`);
      const { call } = await openOne({ module, timeout: '10s', sandbox: { cpu: 0.2 } });
      expect((await call()).text).toBe('1');
      await pause(4500);
      expect((await call()).text).toBe('1');
    });

    test('reaches a listed IP address that the sandbox cannot listen on', async () => {
      const [listed] = await twoServers();
      const module = join(import.meta.dirname, 'unruly.mjs');
      // This form of the loopback address is as foreign to the sandbox as 10.0.0.5.
      const { call } = await openOne({ module, sandbox: { network: `[::ffff:7f00:1]:${listed}` } });
      expect((await call({ act: 'connect', host: '::ffff:7f00:1', port: listed })).text).toMatch(/listed$/);
    });

    describeWith('PostgreSQL', process.env.LONGREIN_TEST_POSTGRES, "with a database's port on its list", () => {
      test('queries it with the usual client', async () => {
        const url = process.env.LONGREIN_TEST_POSTGRES;
        const module = join(import.meta.dirname, 'query.mjs');
        const listed = await openOne({ module, sandbox: { network: new URL(url).host } });
        expect((await listed.call({ a: url })).json()).toEqual([{ answer: 42 }]);
        expect((await (await openOne({ module })).call({ a: url })).error).toContain('ECONNREFUSED');
      });
    });

    test('runs in the harness with `sandbox: false`', async () => {
      const { call } = await openOne({ module: moduleOf('export default () => process.pid'), sandbox: false });
      expect((await call()).text).toBe(String(process.pid));
    });
  });

  describe('run_code', () => {
    test('gives what was printed and the files made, reads given files, and keeps nothing', async () => {
      const { call, fileOf } = await openTools([{ use: 'run_code', timeout: '30s' }]);
      const first = await call('run_code', {
        code: `globalThis.kept = 1; require('fs').writeFileSync('/tmp/kept', ''); console.log(await 6 * 7);
          setTimeout(() => require('fs').promises.writeFile('a.csv', '1,2').then(() => console.error('late')), 30)`,
      });
      expect(first.json()).toMatchObject({ output: '42\nlate\n', files: [{ name: 'a.csv', mediaType: 'text/csv' }] });
      const [file] = first.json().files;
      expect(String(await fileOf(file))).toBe('1,2');

      const code = `import fs from 'node:fs'; console.log(fs.readFileSync('a.csv', 'utf8'), globalThis.kept, fs.existsSync('/tmp/kept')); process.exit(0)`;
      expect((await call('run_code', { code, files: [file.id] })).json()).toEqual({
        output: '1,2 undefined false\n',
        files: [],
      });
      expect((await call('run_code', { code, files: [file.id] }, { user: { id: 'other' } })).error).toContain(
        'There is no artifact',
      );
      expect((await call('run_code', { code: 'console.log(1)\nnull.x' })).error).toMatch(
        /^TypeError.*\(line 2\)\nIt had printed:\n1/,
      );
    });

    test("reads a file's sensitive values as placeholders", async () => {
      const { call, harness } = await openTools([{ use: 'run_code', timeout: '30s' }]);
      const attachments = [{ name: 'cards.csv', mediaType: 'text/csv', data: Buffer.from('5555555555554444') }];
      const { run } = await call('run_code', { code: '0' }, { attachments, session: 's' });
      const files = [JSON.stringify(await harness.runs.events(run.id)).match(/art_\w{20}/)[0]];
      const code = `console.log([...require('fs').readFileSync('cards.csv', 'utf8')].join('.'))`;
      expect((await call('run_code', { code, files })).json().output.replaceAll('.', '')).toMatch(/^\[CARD_4444#/);
    });

    test('cannot be let out of the sandbox', async () => {
      await expect(openTools([{ use: 'run_code', sandbox: false }])).rejects.toThrow('cannot do without the sandbox');
    });
  });

  describe('longrein doctor', () => {
    const files = {
      'longrein.yaml':
        'models: { main: openai/gpt-5-mini }\ntools: [{ use: run_code }]\nagents: { a: { model: main, instructions: Help. } }',
    };
    const statusesOf = ({ stdout }) =>
      Object.fromEntries(JSON.parse(stdout).findings.map((it) => [it.check, it.status]));

    test('says how each limit holds', async () => {
      const { code, stdout } = await project(files).cli(['doctor'], {
        env: { OPENAI_API_KEY: 'k', LONGREIN_CGROUP: 'off' },
      });
      expect(code).toBe(0);
      expect(stdout).toMatch(/ok +store .* will be made/);
      expect(stdout).toMatch(/warn +sandbox memory +rlimit and watchdog/);
      expect(stdout).toMatch(/ok +sandbox exec +seccomp/);
    });

    test('finds a wrong key, a missing API key and a missing sandbox together', async () => {
      const { cli } = project(files);
      await cli(['runs']);
      const result = await cli(['doctor', '--json'], {
        env: { PATH: '', LONGREIN_KEY: Buffer.alloc(32).toString('base64') },
      });
      expect(result.code).toBe(1);
      expect(statusesOf(result)).toEqual({
        node: 'ok',
        config: 'ok',
        key: 'fail',
        models: 'fail',
        tools: 'ok',
        sandbox: 'fail',
      });
    });
  });

  test('with no sandbox on the machine, a tool refuses to run and says how to mend that', async () => {
    const { startNode } = project({
      'main.js': `import { createHarness } from 'longrein';
        const harness = await createHarness({ tools: [{ name: 't', description: 'T.', process: { command: '/bin/echo' } }] });
        await harness.tools.call('t', {}).then(console.log, (error) => console.log(error.message));
        await harness.close();`,
    });
    expect((await startNode(['main.js'], { PATH: '' }).ended).stdout).toMatch(
      /has no sandbox.*apt install bubblewrap/s,
    );
  });
});

describeWith(
  'socat and ripgrep',
  findProgram('socat') && findProgram('rg'),
  "macOS's way, with its runtime on Linux",
  () => {
    test('passes the streams, and holds the lists of files and hosts', async () => {
      const folder = folderWith({ '.env': 'secret', 'out/.keep': '', 'tool.sh': '' });
      const [listed, other] = await twoServers();
      const policy = policyOf({ write: ['out'], network: [{ host: '127.0.0.1', port: listed }] }, folder);
      const view = viewOf(policy, [{ paths: [folder, join(import.meta.dirname, '../..')], codeFolders: [folder] }]);
      const script = `cat; cat .env; echo a > out/a; echo b > b && echo wrote; curl -sf 127.0.0.1:${listed}; curl -sf 127.0.0.1:${other}`;
      const launch = {
        argv: ['sh', '-c', script],
        folder,
        env: { PATH: process.env.PATH },
        policy,
        view,
        cpuSeconds: 5,
      };
      const confined = new Confined((await openMacos()).start(launch));
      confined.stdin.end('in ');
      expect(await text(confined.stdout)).toBe('in listed');
      await confined.ended;
      expect(readFileSync(join(folder, 'out/a'), 'utf8')).toBe('a\n');
    });
  },
);
