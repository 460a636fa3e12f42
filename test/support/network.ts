// Hosts in network namespaces, joined by a bridge. None has a route to anywhere else, and the machine has none to them.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { serverUser } from './postgres-server.ts';

const ip = (command: string) => execFileSync('ip', command.split(' '), { encoding: 'utf8' });

export type Host = ReturnType<ReturnType<typeof openNetwork>['addHost']>;

/** It needs root. Its hosts, and all that runs on them, end with the test. */
export function openNetwork() {
  const prefix = `longrein-${randomBytes(4).toString('hex')}`;
  const namespaces = [prefix];
  const pidsIn = (namespace: string) => ip(`netns pids ${namespace}`).match(/\d+/g) ?? [];
  function killAllIn(namespace: string) {
    // Again and again, since one may fork meanwhile.
    for (let pids; (pids = pidsIn(namespace)).length > 0;) spawnSync('sh', ['-c', `kill -9 ${pids.join(' ')}`]);
  }
  function remove() {
    for (const namespace of namespaces.splice(0).toReversed()) {
      killAllIn(namespace);
      ip(`netns delete ${namespace}`);
    }
  }
  ip(`netns add ${prefix}`);
  process.once('exit', remove);
  onTestFinished(remove);
  ip(`-n ${prefix} link add name switch up type bridge`);

  function addHost(name: string) {
    const namespace = `${prefix}-${name}`;
    const address = `10.0.0.${namespaces.length}`;
    ip(`netns add ${namespace}`);
    namespaces.push(namespace);
    ip(`-n ${prefix} link add name ${name} up master switch type veth peer name eth0 netns ${namespace}`);
    for (const command of [`address add ${address}/24 dev eth0`, 'link set eth0 up', 'link set lo up'])
      ip(`-n ${namespace} ${command}`);
    /** What to put before a command, to run it on this host. */
    const launcher = ['ip', 'netns', 'exec', namespace];

    /** Runs a server as an unprivileged user. `log` gives the end of its output. */
    function start(command: string[], cwd: string) {
      const user = ['setpriv', `--reuid=${serverUser!.uid}`, `--regid=${serverUser!.gid}`, '--clear-groups'];
      const child = spawn('ip', [...launcher.slice(1), 'unshare', '--ipc', ...user, ...command], {
        cwd,
        env: { PATH: process.env.PATH },
      });
      let log = '';
      for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (log = log.slice(-8000) + chunk));
      return { log: () => log, hasQuit: () => child.exitCode !== null };
    }
    /** Its packets vanish, and neither end is told. */
    const unplug = () => void ip(`-n ${prefix} link set ${name} nomaster`);
    const plugIn = () => void ip(`-n ${prefix} link set ${name} master switch`);
    return {
      name,
      address,
      launcher,
      start,
      unplug,
      plugIn,
      async unplugFor(ms: number) {
        unplug();
        await sleep(ms);
        plugIn();
      },
      /** As a power cut: no connection is closed. */
      switchOff() {
        unplug();
        killAllIn(namespace);
      },
    };
  }
  return { addHost };
}
