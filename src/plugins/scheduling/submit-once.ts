import { codeOf } from '../../base/errors.ts';
import { userOf } from '../../base/identity.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { Run, Task } from '../../kernel/runtime/run.ts';

export const UNATTENDED = { unattended: true };

/** The run that has this task's key, also if its chat has been deleted. */
export async function runWithKey({ runtime, harness }: Host, task: Task): Promise<Run | undefined> {
  const id = runtime.addresses.run(userOf(task), task.idempotencyKey);
  return (await runtime.records.findRun(id)) ? harness().runs.get(id) : runtime.taskKeys.deletedRun(id);
}

/** An event or a firing that comes again never conflicts, though its data or the config may have changed since. */
export async function submitOnce(host: Host, task: Task): Promise<Run> {
  try {
    return await host.harness().submit({ ...task, ...UNATTENDED });
  } catch (error) {
    const earlier = codeOf(error) === 'idempotency_conflict' ? await runWithKey(host, task) : undefined;
    if (!earlier) throw error;
    return earlier;
  }
}
