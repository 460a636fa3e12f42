// `harness.as(user)`: the one place where the API is limited to one user.
import { LongreinError } from '../../base/errors.ts';
import { checkUser, type User } from '../../base/identity.ts';
import { isGranted } from '../../base/permissions.ts';
import type { Deployment } from '../deployment.ts';
import type { Scope } from '../journal/store.ts';
import { DRY_RUN_SESSION, isDryRun } from '../runtime/dry-runs.ts';
import type { Decision, Run, Task } from '../runtime/run.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { DECIDE } from '../runtime/verdicts.ts';
import { checkMayStart } from '../workflows/guards.ts';
import { handoverApi, HOLD_SESSIONS, ownerToRead, READ_SESSIONS } from './handover.ts';
import type { KernelApi } from './harness.ts';
import { runsApi, sessionsApi, waitsApi } from './lists.ts';
import { recordingRefusal } from './refusals.ts';
import { checkName, findAgent, findWorkflow, limitsToResumeWith, signalOf, targetOf } from './tasks.ts';

/** What a user sees and controls is their own. These widen that to their tenant, and never beyond. */
export const READ_RUNS = 'runs:read';
const MANAGE_RUNS = 'runs:manage';
export const SIGNAL_RUNS = 'runs:signal';

const forbidden = (problem: string, hint: string): LongreinError => new LongreinError('forbidden', problem, hint);

export function scopedApi(kernel: KernelApi, runtime: Runtime, viewer: User, deployment: Deployment): KernelApi {
  const { addresses, services, runControl } = runtime;
  const may = (permission: string): boolean => isGranted(services.roles, viewer, permission);
  const scopeFor = (...permissions: string[]): Scope => ({
    tenant: addresses.tenant(viewer.tenant),
    owner: permissions.some(may) ? undefined : addresses.owner(viewer),
  });

  /** Fills the viewer in. Naming anybody else is refused, and their own roles cannot be restated. */
  function asViewer<Given extends object>(given: Given): Given & { user: User } {
    const named = 'user' in given ? checkUser(given.user) : viewer;
    if ('operator' in given || named.id !== viewer.id || named.tenant !== viewer.tenant) {
      throw forbidden(`"${viewer.id}" may not act as anybody else.`, 'Leave `user` and `operator` out.');
    }
    return { ...given, user: viewer };
  }

  function ownLimits<Given extends Pick<Task, 'limits'>>(given: Given): Given {
    const jumpsQueue = 'priority' in given && Number(given.priority) > 0;
    if ((given.limits === undefined && !jumpsQueue) || may(MANAGE_RUNS)) return given;
    throw forbidden(
      `"${viewer.id}" may not set limits or raise a priority.`,
      `That takes the permission "${MANAGE_RUNS}".`,
    );
  }

  function allowed(given: Task): Task {
    const task = asViewer(ownLimits(given));
    const { kind, name } = targetOf(deployment, task);
    checkMayStart(services.roles, viewer, kind, (kind === 'agent' ? findAgent : findWorkflow)(deployment, name));
    // It would stay out of the lists and the usage totals.
    if (typeof task.session === 'string' && isDryRun({ session: task.session }))
      throw forbidden(
        `Sessions whose names start with "${DRY_RUN_SESSION}" are for evals and forks.`,
        'Choose another name.',
      );
    return task;
  }

  const unavailable = (what: string) => (): Promise<never> =>
    Promise.reject(forbidden(`\`${what}\` is not for users.`, 'Call it on the harness itself.'));
  const [runs, sessions] = [
    runsApi(runtime, scopeFor(READ_RUNS, MANAGE_RUNS)),
    sessionsApi(runtime, scopeFor(READ_SESSIONS, HOLD_SESSIONS)),
  ];
  const recorded = <T>(action: string, object: unknown, attempt: () => Promise<T>): Promise<T> =>
    runtime.operate(() => recordingRefusal(services, viewer, action, object, attempt));
  const ownerOf = (session: string, options: { user?: User }): Promise<User> =>
    recorded('session.read', session, () => ownerToRead(services, viewer, options, 'session.read', session));
  /** Whoever may change a tool could remove its approval too. For anybody else the wish counts for nothing. */
  const checkTask = (task: Task): Task =>
    allowed(task.selfApproval && !may('tools:write') ? { ...task, selfApproval: false } : task);
  const ownTask = (task: Task): Promise<Task> =>
    recorded('run.start', task.agent ?? task.workflow ?? 'a task', async () => checkTask(task));

  return {
    execute: async (task) => kernel.execute(await ownTask(task)) as Promise<never>,
    submit: async (task) => kernel.submit(await ownTask(task)) as Promise<never>,
    stream(task) {
      // A stream refuses at once, so its record follows the refusal.
      ownTask(task).catch(() => {});
      return kernel.stream(checkTask(task)) as never;
    },
    resume: (runId, options = {}) =>
      recorded('run.resume', runId, (): Promise<Run> => {
        const limits = limitsToResumeWith(ownLimits(options));
        return runControl.resume(checkName(runId, 'runId'), limits, scopeFor(MANAGE_RUNS), options.onEvent);
      }),
    cancel: (runId) =>
      recorded('run.cancel', runId, () => runControl.cancel(checkName(runId, 'runId'), scopeFor(MANAGE_RUNS), viewer)),
    decide: async (waitId, decision, options) =>
      kernel.decide(waitId, await recorded('wait.decide', waitId, async () => asViewer(decision) as Decision), options),
    signal: (runId, ...rest) =>
      recorded('run.signal', runId, () => {
        // Not even to their own run: a signal may say that they have paid.
        if (!may(SIGNAL_RUNS))
          throw forbidden(`"${viewer.id}" may not send signals.`, `That takes the permission "${SIGNAL_RUNS}".`);
        return runControl.signal(signalOf(runId, ...rest), scopeFor(SIGNAL_RUNS));
      }),
    callback: (token, outcome) => kernel.callback(token, outcome),
    runs: {
      get: (id) => recorded('run.read', id, () => runs.get(id)),
      events: (id) => recorded('run.read', id, () => runs.events(id)),
      list: (filter) => runs.list(filter),
    },
    waits: waitsApi(runtime, scopeFor(DECIDE)),
    sessions: {
      list: (filter) => sessions.list(filter),
      ...handoverApi(runtime, viewer),
      messages: async (session, options = {}) => sessions.messages(session, { user: await ownerOf(session, options) }),
      async *events(session, options = {}) {
        yield* sessions.events(session, { ...options, user: await ownerOf(session, options) });
      },
      import: (history) => recorded('session.import', history.session, () => sessions.import(asViewer(history))),
      delete(which: string | { session: string }, options: object = {}) {
        const named = typeof which === 'string' ? { ...options, session: which } : which;
        return recorded('session.delete', named.session, () => sessions.delete(asViewer(named)));
      },
    },
    as: (user) => kernel.as(asViewer({ user }).user),
    work: unavailable('work'),
    close: unavailable('close'),
    [Symbol.asyncDispose]: async () => {},
  };
}
