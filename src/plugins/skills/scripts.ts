// Runs a skill's script in a fresh sandbox, in a copy of the skill's folder.
import { extname } from 'node:path';
import { LongreinError } from '../../base/errors.ts';
import type { Deployment } from '../../kernel/deployment.ts';
import { guestScript } from '../../sandbox/guests.ts';
import { nodeHost } from '../../sandbox/node-host.ts';
import { findPython, inspectPython, needsOfPython } from '../../sandbox/python-host.ts';
import { findProgram, type Needs, needsOfProgram } from '../../sandbox/view.ts';
import { Worker } from '../../sandbox/worker.ts';
import { hostedJob } from '../../tools/kinds/module.ts';
import { Supervisor } from '../../tools/kinds/process/supervise.ts';
import type { CallContext } from '../../tools/tool.ts';
import type { SkillSettings } from './config.ts';
import type { Skill } from './library.ts';
import { RUN_SCRIPT } from './specs.ts';

type Interpreter = { command: string; needs: Needs[] };

export type ScriptCall = { script: string; args?: string[]; stdin?: string; files?: string[] };

async function findInterpreter(ending: string, folder: string): Promise<Interpreter> {
  const command =
    ending === '.py' ? findPython(folder) : ending.endsWith('sh') ? findProgram('bash') : process.execPath;
  if (!command) throw new LongreinError('invalid_config', `Nothing runs ${ending} files here.`, 'Install it.');
  if (ending !== '.py') return { command, needs: [needsOfProgram(command)] };
  const python = await inspectPython(command, folder);
  return { command: python.executable, needs: needsOfPython(python) };
}

export function scriptRunner({ sandbox }: SkillSettings, timeoutMs: number, { source, clock, log }: Deployment) {
  const { folder } = source;
  const tool = { name: RUN_SCRIPT, inputSchema: {}, sandbox: { ...sandbox, exec: true }, timeout: timeoutMs };
  const supervisor = new Supervisor(tool, { folder, clock, log, wrong: (problem) => new Error(problem) });
  const policy = supervisor.policy!;
  const path = guestScript('run-script');
  const interpreters = new Map<string, Interpreter>();

  return (skill: Skill, given: ScriptCall, call: CallContext): Promise<unknown> =>
    supervisor.run(call, async () => {
      const ending = extname(given.script).toLowerCase();
      if (!interpreters.has(ending)) interpreters.set(ending, await findInterpreter(ending, folder));
      const { command, needs } = interpreters.get(ending)!;
      const program = nodeHost({ path, version: '', needs }, folder, policy);
      const worker = await Worker.start({ program, path, export: 'default', policy, timeoutMs });
      const bundled = [...skill.files].map(([name, data]) => [name, data.toString('base64')]);
      return hostedJob(worker, RUN_SCRIPT, { ...given, command, bundled }, call, () => void worker.stop());
    });
}
