// The module behind `run_skill_script`. It runs once, in a worker that is then thrown away.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import type { Artifacts } from '../../base/artifact.ts';
import { Printed, WorkFolder } from './work-folder.ts';

/** `bundled` holds the skill's files, in base64. */
type Job = {
  command: string;
  script: string;
  bundled: [string, string][];
  args?: string[];
  stdin?: string;
  files?: string[];
};

export default async function runScript(job: Job, { artifacts }: { artifacts: Artifacts }): Promise<object> {
  const folder = new WorkFolder(artifacts);
  for (const [name, base64] of job.bundled) folder.write(name, Buffer.from(base64, 'base64'));
  await folder.fetch(job.files ?? []);

  const env = { ...process.env, PYTHONDONTWRITEBYTECODE: '1', PYTHONUNBUFFERED: '1', PYTHONPATH: folder.path };
  const child = spawn(job.command, [join(folder.path, job.script), ...(job.args ?? [])], { cwd: folder.path, env });
  const printed = new Printed();
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text: string) => printed.add(text));
  child.stdin.on('error', () => {}).end(job.stdin);
  const [code, signal] = (await once(child, 'close')) as [number | null, string | null];
  if (code !== 0) throw printed.failure(`The script ended with ${signal ?? `exit code ${code}`}.`);
  return { output: printed.text, files: (await folder.store()).made };
}
