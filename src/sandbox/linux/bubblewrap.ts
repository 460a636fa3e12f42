// The sandbox on Linux: namespaces by bubblewrap, limits by cgroups or else by rlimits and a watchdog.
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { Server } from 'node:net';
import { release as kernelRelease } from 'node:os';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { parseJson } from '../../base/json.ts';
import { guestScript } from '../guests.ts';
import {
  type Holding,
  killProcess,
  type Launch,
  type Limit,
  noSandbox,
  type Platform,
  type Started,
} from '../launch.ts';
import { findProgram } from '../view.ts';
import { Cgroup, findParents, type Parents } from './cgroups.ts';
import { coverInherited } from './descriptors.ts';
import { Gate } from './gate.ts';
import { mountArguments } from './mounts.ts';
import { seccompFilters } from './seccomp.ts';
import { cpuMsOf, watch } from './watchdog.ts';

const [INFO_FD, HOSTS_FD, FILTER_FD, CHANNEL_FD] = [3, 4, 5, 6];
// V8 reserves 512 MB for code, and stacks besides. RLIMIT_DATA counts them though they are hardly touched.
const RESERVED_BYTES = 640 * 2 ** 20;
const ISOLATION = '--unshare-all --unshare-user --cap-drop ALL --die-with-parent --new-session'.split(' ');
const JOIN_CGROUPS = 'while [ "$1" != -- ]; do echo 0 >"$1" || exit 126; shift; done; shift; exec "$@"';
const OPEN_DOORS = `"$1" "$2" "$3" </dev/null; shift 3; exec ${CHANNEL_FD}>&-; unset NODE_CHANNEL_FD NODE_CHANNEL_SERIALIZATION_MODE`;

const INSTALL = 'Install bubblewrap, as with `apt install bubblewrap` or `dnf install bubblewrap`.';
const ALLOW_NAMESPACES =
  'Allow user namespaces: in a container, through its seccomp and AppArmor profiles; on Ubuntu, with an AppArmor ' +
  'profile for bwrap; elsewhere with `sysctl user.max_user_namespaces=10000`.';
const DELEGATE = 'For exact limits, delegate a cgroup (systemd: Delegate=yes), or name one in LONGREIN_CGROUP.';

type Machine = {
  bwrap: string;
  help: string;
  parents: Parents;
  filters: ReturnType<typeof seccompFilters>;
  covers: (number | 'ignore')[];
};

// Before 5.14, RLIMIT_NPROC counts the user's processes on the whole machine. For root it never holds.
const canLimitProcesses = (): boolean =>
  process.getuid?.() !== 0 && kernelRelease().localeCompare('5.14', 'en', { numeric: true }) >= 0;

function holdingsOf({ parents, filters }: Machine): Holding[] {
  const byCgroup = (limit: string, controller: 'memory' | 'cpu' | 'pids', otherwise: string): Holding => {
    const parent = parents.get(controller);
    return parent ? { limit, by: `cgroup v${parent.version}` } : { limit, by: otherwise, advice: DELEGATE };
  };
  return [
    { limit: 'time', by: 'killing the PID namespace' },
    byCgroup('memory', 'memory', 'rlimit and watchdog'),
    byCgroup('cpu', 'cpu', 'rlimit on CPU time, not a rate'),
    byCgroup('processes', 'pids', canLimitProcesses() ? 'rlimit and watchdog' : 'watchdog'),
    { limit: 'files', by: 'mount namespace' },
    { limit: 'network', by: 'network namespace' },
    filters ? { limit: 'exec', by: 'seccomp' } : { limit: 'exec', advice: `There is no filter for ${process.arch}.` },
  ];
}

/** What runs inside, before the tool. */
function preludeOf({ parents }: Machine, { policy, cpuSeconds }: Launch): string {
  const { memoryBytes, processes, network } = policy;
  const steps = [
    'set -e',
    network.length > 0 && OPEN_DOORS,
    'ulimit -c 0',
    !parents.has('memory') && `ulimit -d ${Math.ceil((memoryBytes + RESERVED_BYTES) / 1024)}`,
    // The soft limit ends a process with a signal that names the cause, and the hard one whatever ignores that.
    !parents.has('cpu') && `ulimit -t ${cpuSeconds + 1}; ulimit -S -t ${cpuSeconds}`,
    // dash has another letter for it than other shells.
    !parents.has('pids') && canLimitProcesses() && `ulimit -u ${processes} 2>/dev/null || ulimit -p ${processes}`,
    'exec "$@"',
  ];
  return steps.filter(Boolean).join('; ');
}

function argumentsOf(machine: Machine, launch: Launch, gate: Gate): string[] {
  const { policy, view, folder, argv } = launch;
  const ifKnown = (...words: string[]): string[] => (machine.help.includes(`${words[0]} `) ? words : []);
  const scratch = (path: string) => [...ifKnown('--size', String(Math.ceil(policy.memoryBytes / 2))), '--tmpfs', path];
  const own = {
    '/proc': ['--proc', '/proc'],
    '/dev': ['--dev', '/dev'],
    '/dev/shm': scratch('/dev/shm'),
    '/tmp': scratch('/tmp'),
    '/etc/hosts': ['--ro-bind-data', String(HOSTS_FD), '/etc/hosts'],
  };
  const doors = policy.network.length > 0 ? [process.execPath, guestScript('listen'), JSON.stringify(gate.doors)] : [];
  const mounts = mountArguments(view, own);
  // The folder to start in must be there, even if nothing in it may be seen.
  mounts.splice(mounts.indexOf('--remount-ro'), 0, '--dir', folder);
  return [
    ISOLATION,
    ifKnown('--disable-userns'),
    machine.filters ? ['--seccomp', String(FILTER_FD)] : [],
    ['--info-fd', String(INFO_FD), '--hostname', 'localhost', ...mounts, '--chdir', folder],
    ['--', '/bin/sh', '-c', preludeOf(machine, launch), 'sandbox', ...doors, ...argv],
  ].flat();
}

/** The tool starts only after the channel is closed, so it can send us nothing by it. */
function takeDoors(child: ChildProcess, gate: Gate): void {
  child.on('message', (_, server) => {
    if (!(server instanceof Server) || gate.serve(server)) child.disconnect();
  });
}

function start(machine: Machine, launch: Launch): Started {
  const { policy } = launch;
  const { parents, filters } = machine;
  const hasNetwork = policy.network.length > 0;
  const gate = new Gate(policy.network);
  const words = argumentsOf(machine, launch, gate);
  const cgroup = new Cgroup(parents, policy);
  const child = spawn('/bin/sh', ['-c', JOIN_CGROUPS, 'sandbox', ...cgroup.doors, '--', machine.bwrap, ...words], {
    env: { HOME: '/tmp', TMPDIR: '/tmp', ...(hasNetwork && gate.env), ...launch.env },
    stdio: [
      'pipe',
      'pipe',
      'pipe',
      'pipe',
      'pipe',
      filters ? 'pipe' : 'ignore',
      hasNetwork ? 'ipc' : 'ignore',
      ...machine.covers,
    ],
    // Out of the terminal's reach: Ctrl-C lets a call in flight end.
    detached: true,
  });
  if (hasNetwork) takeDoors(child, gate);
  const pipes = child.stdio as unknown as (Duplex | undefined)[];
  const feed = (fd: number, data: string | Buffer | undefined) =>
    pipes[fd]
      ?.on('error', () => {})
      .resume()
      .end(data);
  feed(HOSTS_FD, gate.hostsFile);
  feed(FILTER_FD, policy.write.length > 0 ? filters?.base : filters?.readOnly);

  let [initPid, passed, endWatch]: [number?, Limit?, (() => void)?] = [];
  const isAlive = (): boolean => child.exitCode === null && child.signalCode === null;
  // When its first process dies, the kernel ends every other in the namespace.
  const located = text(pipes[INFO_FD] ?? child.stdout!)
    .catch(() => '')
    .then((info) => {
      initPid = (parseJson(info) as { 'child-pid': number } | undefined)?.['child-pid'];
      if (!initPid || !isAlive() || (parents.has('memory') && parents.has('pids'))) return;
      endWatch = watch(initPid, policy, (limit) => {
        passed ??= limit;
        kill();
      });
    });
  function kill(): void {
    if (initPid === undefined) void located.then(() => (initPid === undefined ? child.kill('SIGKILL') : kill()));
    else if (isAlive()) killProcess(initPid);
  }

  return {
    child,
    kill,
    cpuMs: () => (initPid ? cpuMsOf(initPid) : 0),
    hasCpuBudget: !parents.has('cpu'),
    detours: gate.detours,
    execFilter: filters?.exec,
    async release() {
      endWatch?.();
      gate.close();
      const limit = passed ?? cgroup.limitMet();
      await cgroup.remove();
      return limit;
    },
  };
}

export async function openLinux(): Promise<Platform> {
  const bwrap = findProgram('bwrap');
  if (!bwrap) throw noSandbox('bubblewrap is not installed.', INSTALL);
  const run = (...words: string[]) => promisify(execFile)(bwrap, words, { env: {} });
  const [{ stdout: help }] = await Promise.all([
    run('--help'),
    run(...ISOLATION, '--ro-bind', '/', '/', '--proc', '/proc', '/bin/sh', '-c', ':'),
  ]).catch((error: Error & { stderr?: string }) => {
    throw noSandbox(`bubblewrap cannot start (${error.stderr?.trim() || error.message}).`, ALLOW_NAMESPACES);
  });
  const machine = {
    bwrap,
    help,
    parents: findParents(process.env.LONGREIN_CGROUP),
    filters: seccompFilters(),
    covers: coverInherited(CHANNEL_FD + 1),
  };
  return { holdings: holdingsOf(machine), start: (launch) => start(machine, launch) };
}
