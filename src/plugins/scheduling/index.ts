import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { LongreinError } from '../../base/errors.ts';
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import type { Run } from '../../kernel/runtime/run.ts';
import { sql } from '../../kernel/stores/sql.ts';
import { emit, type SystemEvent } from './emit.ts';
import { buildSchedule, scheduleSchema } from './schedules.ts';
import { checkTarget, priority, standingTask } from './standing-task.ts';
import { tables } from './tables.ts';

const LONGEST_DELAY_MS = 100 * 365 * 86_400_000;

// Without an offset, each process would read a time in its own zone.
const timeWithOffset = z.iso.datetime({ offset: true });
const timeMs = field.readAs<number, Date | string>(
  "a Date, or a time with its offset such as '2030-01-31T09:00:00+08:00'",
  (value) => {
    const isTime = value instanceof Date || timeWithOffset.safeParse(value).success;
    const ms = isTime ? new Date(value as Date | string).getTime() : Number.NaN;
    return Number.isNaN(ms) ? undefined : ms;
  },
);

/** The job only returns when its worker stops or it has failed. */
const RESTART_AFTER_MS = 5000;

export interface SchedulingApi {
  /** Queues the tasks that the config lists for this type of event. */
  emit(event: SystemEvent): Promise<Run[]>;
}

export const schedulingPlugin = definePlugin({
  name: 'scheduling',
  tables,
  config: {
    /** Tasks that workers start by the clock. */
    schedules: z.record(z.string(), scheduleSchema).optional(),
    /** For each type of event, with `*` as a wildcard, the tasks that it starts. */
    events: z.record(z.string(), field.listOf(standingTask)).optional(),
  },
  taskKeys: {
    /** Among queued tasks, the higher starts first. 0 by default. */
    priority: priority.optional(),
    /** The run stays queued for this long, and a worker starts it. */
    delay: field.durationMs.refine((ms) => ms <= LONGEST_DELAY_MS, 'It must be at most 100 years.').optional(),
    /** The same for a point in time: a `Date`, or ISO 8601 with its offset. */
    at: timeMs.optional(),
    /** Its user is not there, so staff confirm in their place. Schedules and events set it. */
    unattended: field.flag.optional(),
  },
  async configure({ config: { schedules: written = {}, events = {} }, deployment }) {
    for (const [type, tasks] of Object.entries(events))
      for (const [index, task] of tasks.entries()) checkTarget(task, ['events', type, index], deployment);
    const schedules = await Promise.all(
      Object.entries(written).map(([name, schedule]) => buildSchedule(name, schedule, deployment)),
    );

    return {
      start: (host) => ({
        accept({ priority: rank, delay, at, unattended }, task) {
          if (delay !== undefined && at !== undefined)
            throw new LongreinError('invalid_task', 'The task has both `delay` and `at`.', 'Keep one of them.');
          const startAtMs = at ?? Math.floor(task.createdAtMs) + (delay ?? 0);
          if (startAtMs > task.createdAtMs) task.startAtMs = startAtMs;
          if (unattended) task.unattended = true;
          if (rank) task.priority = rank;
          const version = task.kind === 'workflow' ? deployment.workflows.get(task.name)?.version : undefined;
          if (version !== undefined) task.version = version;
        },
        api: (viewer): SchedulingApi => ({ emit: (event) => emit(host, events, event, viewer) }),
        jobs:
          schedules.length === 0
            ? []
            : [
                {
                  name: 'schedules',
                  required: true,
                  everyMs: RESTART_AFTER_MS,
                  nextDueMs: (afterMs) =>
                    Math.min(...schedules.map(({ cron }) => cron.nextRun(new Date(afterMs))?.getTime() ?? Infinity)),
                  async run({ until, signal }) {
                    const { keepSchedules, Scheduler } = await import('./scheduler.ts');
                    if (until === 'idle')
                      await Promise.all(schedules.map((each) => new Scheduler(host, each).catchUp()));
                    else await keepSchedules(host, schedules, signal);
                  },
                },
              ],
        async restored() {
          // The firings since the backup may have run, and their idempotency keys are gone.
          await host.database.query(
            sql`UPDATE longrein_schedules SET checked_at = ${host.journal.clock.nowMs()}, owed_at = NULL`,
          );
        },
      }),
    };
  },
});
