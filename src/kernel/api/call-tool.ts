import { LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import { suggest } from '../../base/spelling.ts';
import type { Deployment } from '../deployment.ts';
import type { Task } from '../runtime/run.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { DIRECT_CALL } from '../workflows/direct-call.ts';
import { orderFor } from './tasks.ts';

const ONLY_DIRECT_CALL = new Map([[DIRECT_CALL.name, { ...DIRECT_CALL, limits: {}, versions: [DIRECT_CALL] }]]);

/** Calls one tool as a run of one step. Gives its value, or throws. */
export function callTool(
  { deployment, runtime }: { deployment: Deployment; runtime: Runtime },
  name: string,
  args: unknown,
  user: User,
  options: Pick<Task, 'session' | 'idempotencyKey' | 'signal'> = {},
): Promise<unknown> {
  return runtime.operate(async () => {
    const tool = deployment.tools.find(name)?.name;
    if (!tool)
      throw new LongreinError('unknown_tool', `There is no tool "${name}".`, suggest(name, deployment.tools.names()));
    const task = { ...options, workflow: DIRECT_CALL.name, input: { tool, args }, user };
    const run = await runtime.intake.execute(
      orderFor(task, { ...deployment, workflows: ONLY_DIRECT_CALL }, runtime, []),
    );
    if (run.status === 'completed') return run.output;
    if (run.error) throw new LongreinError(run.error.code, run.error.message, run.error.hint ?? `See run ${run.id}.`);
    const [wait] = run.waits;
    throw new LongreinError(
      'call_waiting',
      `The call of ${tool} has no result yet, and goes on as run ${run.id}.${wait ? ` ${wait.message}` : ''}`,
      `Do not call it again: ${wait ? `see the wait ${wait.id}` : 'a worker will take it up'}, then read the run's output.`,
    );
  });
}
