// What comes before a run's first command, and before its first one after a wait.
import { giveWay } from '../../base/give-way.ts';
import { checkUser } from '../../base/identity.ts';
import { unlessAborted } from '../../base/resilience/deadline.ts';
import { runContext, type RunScope, type Producer } from './scope.ts';
import { readHeld, screenInput } from './talk/join.ts';

export const needsPreparation = ({ run, services }: RunScope): boolean =>
  !run.prepared || (run.userIsStale && services.resolveUser !== undefined);

/** Only roles and claims can change: the identity stays the one that the task came with. */
async function refreshUser(scope: RunScope): Promise<void> {
  const { services, session, run } = scope;
  const found = await unlessAborted(services.resolveUser?.(structuredClone(run.task.user)), scope.stopping);
  const { roles, claims } = checkUser({
    ...run.task.user,
    roles: found?.roles,
    ...(found?.claims && { claims: found.claims }),
  });
  scope.append({ type: 'user.refreshed', roles, claims });
  scope.context = runContext(services, session, run);
}

export async function prepareRun(scope: RunScope, producer: Producer): Promise<void> {
  const { services, run } = scope;
  if (run.userIsStale && services.resolveUser) await refreshUser(scope);
  if (run.prepared) return;
  if (run.task.kind === 'agent') await readHeld(scope);
  const screened = await screenInput(scope, run.task);
  const input = producer.readInput ? await producer.readInput(screened) : screened;
  await producer.prepare();
  if (scope.session.isLarge) await giveWay();
  scope.stopping.throwIfAborted();
  scope.append({ type: 'run.prepared', ...(input !== run.input && { input }) });
}
