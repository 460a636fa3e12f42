import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { findProgram } from '../../src/sandbox/view.ts';
import { describeWith, ROOT } from '../support/needs.ts';
import { listen } from '../support/ports.ts';

const NOBODY = 65_534;
const STRAY_FD = 40;
const isRoot = process.getuid?.() === 0;

/** The command lines of this machine's processes that hold `mark`. */
const running = (mark: string) =>
  fs.readdirSync('/proc').filter((pid) => {
    try {
      return fs.readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(mark);
    } catch {
      return false;
    }
  });

function toolsFor(listedPort: number) {
  const common = { description: 'Oversteps.', inputSchema: { type: 'object' }, effect: 'read', breaker: false };
  const module = (name: string, more = {}) => ({ ...common, name, module: 'unruly.mjs', ...more });
  const command = (name: string, more = {}) => ({
    ...common,
    name,
    process: { command: 'node', args: ['unruly.mjs', 'as-process'] },
    ...more,
  });
  const patient = (sandbox = {}) => ({ timeout: '30s', sandbox });
  const network = patient({ network: [`127.0.0.1:${listedPort}`, `localhost:${listedPort}`] });
  const nap = 'setsid sleep "20.$0" & sleep 20';
  return [
    module('usual'),
    module('module', patient({ read: '.' })),
    command('process', patient({ read: '.' })),
    module('brief', { timeout: '1500ms', effect: 'write' }),
    module('small_module', patient({ memory: '128MB' })),
    command('small_process', patient({ memory: '128MB' })),
    module('slow', patient({ cpu: 0.2 })),
    command('frugal', { timeout: '20s', sandbox: { cpu: 0.05 } }),
    module('wide', patient({ write: 'out', read: '../lent', env: 'LENT', exec: true, memory: '1GB', processes: 200 })),
    module('online_module', network),
    command('online_process', network),
    { ...common, name: 'tree', timeout: '3s', process: { command: 'sh', args: ['-c', nap, String(listedPort)] } },
  ];
}

/** The checkout is mounted a second time, for this process alone: a plain user may not be able to reach it. */
function asPlainUser(mountPoint: string, argv: string[]) {
  const script = `mount --bind "$0" "$1" && shift && exec setpriv --reuid ${NOBODY} --regid ${NOBODY} --clear-groups "$@"`;
  return [
    'unshare',
    '--mount',
    'sh',
    '-c',
    script,
    ROOT,
    mountPoint,
    ...argv.map((word) => word.replace(ROOT, mountPoint)),
  ];
}

const WHO = [
  { title: isRoot ? 'as root' : 'as this user', env: {} },
  { title: 'with no cgroups', env: { LONGREIN_CGROUP: 'off' } },
  ...(isRoot ? [{ title: 'as a plain user', env: {}, isPlain: true }] : []),
];

describeWith('bubblewrap', findProgram('bwrap'), 'the limits of the sandbox', () => {
  describe.each(WHO)('$title', ({ env, isPlain }) => {
    let [base, project, child, holdings, listedPort, otherPort, calls] = ['', '', undefined, [], 0, 0, 0];
    const hits = { listed: 0, other: 0 };
    const servers = Object.keys(hits).map((name) =>
      createServer((_, response) => response.end(`${name} ${++hits[name]}`)),
    );
    const answers = new Map();
    const isFirst = !isPlain && !env.LONGREIN_CGROUP;
    let eightSeconds;

    function call(name: string, args: object, user = 'ann'): Promise<string> {
      const id = `call-${++calls}`;
      child.send({ id, name, args, user });
      return new Promise((resolve) => answers.set(id, resolve));
    }

    // A note on placeholders may follow the result.
    const envOf = async (name: string) => JSON.parse((await call(name, { act: 'env' })).split('\n')[0]);

    beforeAll(async () => {
      base = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'longrein-limits-')));
      project = join(base, 'project');
      for (const name of ['project/out', 'lent', 'private', 'checkout'])
        fs.mkdirSync(join(base, name), { recursive: true });
      fs.copyFileSync(join(import.meta.dirname, 'unruly.mjs'), join(project, 'unruly.mjs'));
      for (const name of ['project/.env', 'lent/note', 'private/note']) fs.writeFileSync(join(base, name), 'a note');
      if (isPlain)
        for (const name of ['', ...fs.readdirSync(base, { recursive: true })])
          fs.chownSync(join(base, name), NOBODY, NOBODY);
      [listedPort, otherPort] = await Promise.all(servers.map(listen));

      const argv = [
        process.execPath,
        join(import.meta.dirname, 'harness-process.ts'),
        JSON.stringify(toolsFor(listedPort)),
      ];
      const [command, ...words] = isPlain ? asPlainUser(join(base, 'checkout'), argv) : argv;
      const stray = fs.openSync(join(base, 'private/note'), 'r');
      const stdio = ['ignore', 'inherit', 'inherit', 'ipc', ...Array(STRAY_FD - 4).fill('ignore'), stray];
      const path = `${process.env.PATH}`.replaceAll(ROOT, isPlain ? join(base, 'checkout') : ROOT);
      child = spawn(command, words, { cwd: project, stdio, env: { PATH: path, LENT: 'lent', KEPT: 'kept', ...env } });
      fs.closeSync(stray);
      const [ready] = await once(child, 'message');
      expect(ready.uid).toBe(isPlain ? NOBODY : process.getuid());
      holdings = ready.holdings;
      child.on('message', ({ id, text }) => answers.get(id)(text));
      if (isFirst) eightSeconds = call('usual', { act: 'sleep', ms: 12_000 });
    });

    afterAll(async () => {
      child.disconnect();
      await once(child, 'exit');
      for (const server of servers) server.close();
      expect(running(project)).toEqual([]);
      fs.rmSync(base, { recursive: true });
    });

    test('a write that spins is killed at its deadline, and is known to have done nothing', async () => {
      expect(await call('brief', { act: 'spin', ms: 10_000 })).toMatch(/^failed: .*stopped at its time limit of 1.5 s/);
    });

    test('the whole tree is killed, and a child that left the session too', async () => {
      const answer = call('tree', {});
      await expect.poll(() => running(`sleep\u000020.${listedPort}`)).toHaveLength(1);
      expect(await answer).toMatch(/^failed: tree was stopped at its time limit/);
      expect(running(`sleep\u000020.${listedPort}`)).toEqual([]);
    });

    test('a CPU quota holds: as a rate with cgroups, and else as a budget', async () => {
      if (holdings.find(({ limit }) => limit === 'cpu').by.startsWith('cgroup'))
        expect(Number(await call('slow', { act: 'spin', ms: 1000 }))).toBeLessThan(0.3);
      else expect(await call('frugal', { act: 'spin', ms: 15_000 })).toMatch(/^failed: .*used up its CPU time/);
    });

    test('a process that forks is stopped at the cap', async () => {
      expect(await call('process', { act: 'fork', count: 90 })).toMatch(/^failed: .*(limit of 64 processes|EAGAIN)/s);
    });

    test('a module cannot start a program', async () => {
      expect(await call('module', { act: 'exec' })).toMatch(/^failed: .*EPERM/);
    });

    describe.each(['module', 'process'])('a %s', (kind) => {
      test('that allocates is stopped', async () => {
        expect(await call(`small_${kind}`, { act: 'allocate', mb: 256 })).toMatch(/^failed: .*memory limit of 128 MB/);
      });

      test('cannot write', async () => {
        expect(await call(kind, { act: 'write', path: join(project, 'out/a') })).toMatch(/^failed: .*EROFS/s);
        expect(fs.readdirSync(join(project, 'out'))).toEqual([]);
      });

      test('cannot read the key, though it lies in its own folder', async () => {
        const path = join(project, '.longrein/longrein.db.key');
        expect(fs.readFileSync(path, 'utf8')).toHaveLength(45);
        expect(await call(kind, { act: 'read', path })).toMatch(/^failed: .*ENOENT/s);
      });

      test('reaches a listed server and no other', async () => {
        const url = (port: number) => `http://127.0.0.1:${port}/`;
        expect(await call(kind, { act: 'fetch', url: url(otherPort) })).toMatch(/^failed: .*fetch failed/s);
        expect(await call(`online_${kind}`, { act: 'fetch', url: url(listedPort) })).toMatch(/200 listed/);
        expect(await call(`online_${kind}`, { act: 'fetch', url: url(otherPort) })).toMatch(/fetch failed|403/);
        expect(hits.other).toBe(0);
      });
    });

    test('a listed port is open to any protocol, as a database needs, and another is not', async () => {
      expect(await call('online_module', { act: 'connect', host: 'localhost', port: listedPort })).toMatch(/listed \d/);
      expect(await call('online_module', { act: 'connect', host: '127.0.0.1', port: otherPort })).toMatch(
        /ECONNREFUSED/,
      );
    });

    test('other folders, .env, the environment and inherited descriptors are out of sight', async () => {
      expect(await call('module', { act: 'read', path: join(base, 'private/note') })).toMatch(/ENOENT/);
      expect(await call('module', { act: 'read', path: join(project, '.env') })).toMatch(/EACCES/);
      // Only the way to a checkout or a Node that is installed there.
      const home = await call('module', { act: 'list', path: homedir() });
      if (!home.includes('ENOENT'))
        for (const name of JSON.parse(home)) expect(`${ROOT} ${process.execPath}`).toContain(`/${name}`);
      expect(
        Object.keys(await envOf('module'))
          .filter((name) => !/^(SHLVL|_)$/.test(name))
          .toSorted(),
      ).toEqual(['HOME', 'LANG', 'PATH', 'PWD', 'TMPDIR', 'TZ']);
      expect(await call('module', { act: 'isFile', fd: STRAY_FD })).toBe('false');
    });

    test('each limit can be widened', async () => {
      expect(await call('wide', { act: 'write', path: 'out/b' })).toBe('written');
      expect(fs.readFileSync(join(project, 'out/b'), 'utf8')).toBe('written');
      expect(await call('wide', { act: 'read', path: '../lent/note' })).toBe('a note');
      expect(await envOf('wide')).toSatisfy(({ LENT, KEPT }) => LENT === 'lent' && !KEPT);
      expect(await call('wide', { act: 'exec' })).toBe('ran');
      expect(await call('wide', { act: 'fork', count: 70 })).toBe('forked 70');
    });

    test('the harness goes on, with a warm worker for each user', async () => {
      const counts = [];
      for (const user of ['bob', 'bob', 'cat', 'bob']) counts.push(await call('module', { act: 'count' }, user));
      expect(counts).toEqual(['1', '2', '1', '3']);
    });

    if (!isFirst) return;
    test('by default the limits are 8 s and 512 MB', async () => {
      expect(await call('module', { act: 'allocate', mb: 640 })).toMatch(/^failed: .*memory limit of 512 MB/);
      expect(await eightSeconds).toMatch(/^failed: usual was stopped at its time limit of 8 s/);
    });
  });
});
