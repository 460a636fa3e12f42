// Events of other systems, as input to agents and workflows.
import * as z from 'zod';
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { objectSource } from '../../base/config/source.ts';
import { LongreinError } from '../../base/errors.ts';
import { checkUser, type User, userOf } from '../../base/identity.ts';
import { digestValue } from '../../base/json.ts';
import { isGranted } from '../../base/permissions.ts';
import { suggest } from '../../base/spelling.ts';
import { fitsWildcard } from '../../base/wildcard.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { Run, Task } from '../../kernel/runtime/run.ts';
import { type TaskAttachment, taskKeys } from '../context/config.ts';
import type { StandingTask } from './standing-task.ts';
import { runWithKey, submitOnce, UNATTENDED } from './submit-once.ts';

export type SystemEvent = {
  type: string;
  /** The sender's id for it. An event that is delivered again starts nothing new. */
  id?: string;
  data?: unknown;
  /** Whom it is about, for a task that names no user of its own. */
  user?: User;
  session?: string;
  /** Each task that the event starts gets them. */
  attachments?: readonly TaskAttachment[];
};

export type Subscriptions = Record<string, readonly StandingTask[]>;

const EMIT = 'events:emit';

const eventSchema = z.strictObject({
  type: field.name,
  id: field.name.optional(),
  data: z.unknown().optional(),
  user: z.unknown().optional(),
  session: field.name.optional(),
  attachments: taskKeys.attachments,
});

/** A viewer's event is about the viewer: naming another user would be acting as them. */
function senderOf(host: Host, event: SystemEvent, viewer: User | undefined): { user?: User } {
  if (!viewer) return 'user' in event ? { user: checkUser(event.user) } : {};
  if (!isGranted(host.deployment.roles, viewer, EMIT)) {
    const hint = `Give one of the user's roles the permission "${EMIT}" under \`roles\`.`;
    throw new LongreinError('forbidden', `The user "${viewer.id}" may not emit events.`, hint);
  }
  if (!('user' in event)) return { user: viewer };
  throw new LongreinError('forbidden', 'This event may not name a user.', "Put the user's id in its `data`.");
}

/** Format 1 kept no tenant in an event's key, so only the same data shows that it was this tenant's event. */
async function deliveredInFormat1(host: Host, task: Task & { input: { data: unknown } }): Promise<Run | undefined> {
  const { addresses, records } = host.runtime;
  const row = await records.findRun(addresses.run(userOf(task), task.idempotencyKey));
  const earlier = row && ((await records.openRun(row)).input as typeof task.input);
  const isSame = earlier && digestValue([earlier.data]) === digestValue([task.input.data]);
  return isSame ? runWithKey(host, task) : undefined;
}

export async function emit(
  host: Host,
  subscriptions: Subscriptions,
  event: SystemEvent,
  viewer?: User,
): Promise<Run[]> {
  const { type, id, data, session, attachments } = check(eventSchema, event, objectSource('event'), 'invalid_event');
  const sender = senderOf(host, event, viewer);
  const tasks = Object.entries(subscriptions).flatMap(([pattern, each]) => (fitsWildcard(pattern, type) ? each : []));
  if (tasks.length === 0) {
    const hint = `Add it under \`events\`. ${suggest(type, Object.keys(subscriptions))}`;
    throw new LongreinError('unknown_event', `Nothing listens for the event "${type}".`, hint);
  }
  const runs: Run[] = [];
  const earlierTargets: string[] = [];
  for (const task of tasks) {
    // By target and not by place in the list, so that a deploy between two deliveries does not repeat a run.
    const target = `${task.agent ?? ''}/${task.workflow ?? ''}`;
    const parts = [type, id, target, earlierTargets.filter((each) => each === target).length];
    earlierTargets.push(target);
    const input = { event: type, ...(task.input !== undefined && { input: task.input }), data };
    // A viewer must not steer an event into a session of the task's own user.
    const place = session === undefined || (viewer && task.user) ? {} : { session };
    const whole = {
      ...sender,
      ...place,
      ...task,
      input,
      attachments,
      ...(data !== undefined && { untrusted: ['data'] }),
    };
    const withKey = (...scope: unknown[]) => ({
      ...whole,
      idempotencyKey: `event/${digestValue([...parts, ...scope])}`,
    });
    let run: Run;
    if (id === undefined) run = await host.harness().submit({ ...whole, ...UNATTENDED });
    else if (!task.user) run = await submitOnce(host, withKey());
    // A key belongs to its task's user, who here serves every tenant.
    else
      run =
        (await deliveredInFormat1(host, withKey())) ?? (await submitOnce(host, withKey(sender.user?.tenant ?? null)));
    if (!viewer || !task.user) runs.push(run);
  }
  return runs;
}
