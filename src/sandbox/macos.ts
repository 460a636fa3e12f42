// The sandbox on macOS: the system's own, through @anthropic-ai/sandbox-runtime. Each launch has its own proxy.
import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { importOptional } from '../base/optional.ts';
import { portsOf, showHost } from './destinations.ts';
import { killGroup, type Launch, type Platform, type Started } from './launch.ts';
import { holds, homeFolders } from './view.ts';

const PACKAGE = '@anthropic-ai/sandbox-runtime';
const ONLY_ON_LINUX = 'Only Linux can hold this.';

function settingsOf({ policy, view }: Launch, scratch: string): object {
  const allowedDomains = policy.network.flatMap((each) =>
    portsOf(each).map((port) => `${showHost(each.host)}:${port}`),
  );
  return {
    network: { allowedDomains, deniedDomains: [] },
    filesystem: {
      denyRead: [...new Set([...homeFolders(), ...view.hidden])],
      allowRead: [...view.read, ...view.write],
      allowWrite: [...view.write, scratch],
      denyWrite: view.hidden.filter((path) => view.write.some((folder) => holds(folder, path))),
    },
  };
}

function start(command: string, launch: Launch): Started {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'longrein-sandbox-')));
  const [settings, scratch] = [join(folder, 'settings.json'), join(folder, 'tmp')];
  mkdirSync(scratch);
  writeFileSync(settings, JSON.stringify(settingsOf(launch, scratch)));
  // NO_PROXY would send a listed local address past the proxy, which is the only way out.
  const prelude = `ulimit -c 0; ulimit -t ${launch.cpuSeconds}; export TMPDIR="$0" HOME="$0"; unset NO_PROXY no_proxy; exec "$@"`;
  const words = [command, '--settings', settings, '--', '/bin/sh', '-c', prelude, scratch, ...launch.argv];
  const child = spawn(process.execPath, words, { cwd: launch.folder, env: launch.env, detached: true });
  child.once('exit', () => killGroup(child));
  return {
    child,
    hasCpuBudget: true,
    kill: () => killGroup(child),
    release: () => rm(folder, { recursive: true, force: true }).then(() => undefined),
  };
}

export async function openMacos(): Promise<Platform> {
  const entry = await importOptional(PACKAGE, 'The sandbox on macOS', async () => import.meta.resolve(PACKAGE));
  const command = fileURLToPath(new URL('cli.js', entry));
  return {
    holdings: [
      { limit: 'time', by: 'killing the process group' },
      { limit: 'memory', advice: `${ONLY_ON_LINUX} A module's JavaScript heap is still capped.` },
      { limit: 'cpu', by: 'rlimit on CPU time, not a rate' },
      { limit: 'processes', advice: ONLY_ON_LINUX },
      { limit: 'files', by: "the system's sandbox" },
      { limit: 'network', by: "the system's sandbox and a proxy" },
      { limit: 'exec', advice: `${ONLY_ON_LINUX} What a module starts is confined as it is.` },
    ],
    start: (launch) => start(command, launch),
  };
}
