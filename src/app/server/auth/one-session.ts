// Narrows `harness.as(user)` for a caller who is confined to one session, such as the visitor of a chat widget.
import { artifactNotFound } from '../../../base/artifact.ts';
import { codeOf, LongreinError } from '../../../base/errors.ts';
import type { User } from '../../../base/identity.ts';
import { digestValue } from '../../../base/json.ts';
import { runNotFound, waitNotFound } from '../../../kernel/runtime/records.ts';
import type { Run, Wait } from '../../../kernel/runtime/run.ts';
import type { Harness, Task } from '../../api.ts';
import type { Server } from '../server.ts';

export const outsideSession = (): LongreinError =>
  new LongreinError('forbidden', 'This sign-in is for one session only.', 'Use that session, or leave it out.');

/** A key that was used in another session would give that session's run. */
export const keyWithin = (session: string, key: string): string => digestValue([session, key]);

/** Holds only the members that it confines, so that a route cannot reach past them. */
export function withinSession(server: Server, base: Harness, user: User, session: string): Harness {
  function own(named: string | undefined): string {
    if (named === undefined || named === session) return session;
    // A stream refuses at once, so the record follows the refusal.
    server.refuse(user, 'session.read', named, outsideSession()).catch(() => {});
    throw outsideSession();
  }
  const ownTask = (task: Task): Task => ({
    ...task,
    session: own(task.session),
    memoryScope: `session/${session}`,
    idempotencyKey: task.idempotencyKey && keyWithin(session, task.idempotencyKey),
  });
  const ownFilter = <Filter extends { session?: string }>(filter?: Filter) => ({
    ...filter,
    session: own(filter?.session),
    user,
  });

  async function ownRun(id: string): Promise<Run> {
    const run = await base.runs.get(id);
    if (run.session === session && run.user.id === user.id) return run;
    return server.refuse(user, 'run.read', id, runNotFound(id));
  }

  /** A delegated run's wait belongs to the session of the run at the top. */
  async function ownWait(id: string, action = 'wait.read'): Promise<Wait> {
    const wait = await base.waits.get(id).catch((error: unknown) => {
      if (codeOf(error) !== 'wait_not_found') throw error;
    });
    if (wait?.user.id === user.id) {
      let run = await base.runs.get(wait.runId);
      while (run.parentRunId !== undefined) run = await base.runs.get(run.parentRunId);
      if (run.session === session) return wait;
    }
    return server.refuse(user, action, id, waitNotFound(id));
  }

  const confined: Partial<Harness> = {
    execute: (task) => base.execute(ownTask(task)) as Promise<never>,
    stream: (task) => base.stream(ownTask(task)) as never,
    submit: (task) => base.submit(ownTask(task)) as Promise<never>,
    cancel: async (id) => base.cancel((await ownRun(id)).id),
    resume: async (id, options) => base.resume((await ownRun(id)).id, options),
    async decide(waitId, decision, options) {
      return base.decide((await ownWait(waitId, 'wait.decide')).id, decision, options);
    },
    runs: {
      get: ownRun,
      events: async (id) => base.runs.events((await ownRun(id)).id),
      list: (filter) => base.runs.list(ownFilter(filter)),
    },
    waits: { get: ownWait, list: (filter) => base.waits.list(ownFilter(filter)) },
    sessions: {
      list: () => Promise.reject(outsideSession()),
      messages: (named) => base.sessions.messages(own(named)),
      events: (named, options) => base.sessions.events(own(named), { ...options, user }),
      hold: () => Promise.reject(outsideSession()),
      say: () => Promise.reject(outsideSession()),
      release: () => Promise.reject(outsideSession()),
      import: () => Promise.reject(outsideSession()),
      delete: (which: string | { session: string }) =>
        base.sessions.delete(own(typeof which === 'string' ? which : which.session)),
    },
    artifacts: {
      list: (filter) => base.artifacts.list(ownFilter(filter)),
      async get(id) {
        if ((await base.artifacts.list({ session })).some((each) => each.id === id)) return base.artifacts.get(id);
        return server.refuse(user, 'artifact.read', id, artifactNotFound(id));
      },
    },
  };
  return confined as Harness;
}
