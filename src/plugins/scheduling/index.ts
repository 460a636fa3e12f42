import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { LongreinError } from '../../base/errors.ts';
import type { Run } from '../../kernel/runtime/run.ts';
import type { Duration } from '../../base/units.ts';
import { defineFeature } from '../../kernel/plugin/plugin.ts';
import { emit, type SystemEvent } from './emit.ts';
import { buildSchedule, type ScheduleConfig, scheduleSchema } from './schedules.ts';
import { checkTarget, priority, type StandingTask, standingTask } from './standing-task.ts';

declare module '../../app/config/config.ts' {
  interface Config<A, W> {
    /** Tasks that workers start by the clock. */
    schedules?: Record<string, ScheduleConfig>;
    /** For each type of event, with `*` as a wildcard, the tasks that it starts. */
    events?: Record<string, StandingTask | readonly StandingTask[]>;
  }
}

declare module '../../kernel/runtime/run.ts' {
  interface Task<Agent, Workflow> {
    /** Among queued tasks, the higher starts first. 0 by default. */
    priority?: number;
    /** The run stays queued for this long, and a worker starts it. */
    delay?: Duration;
    /** The same for a point in time: a `Date`, or ISO 8601 with its offset. */
    at?: Date | string;
  }
}

declare module '../../kernel/api/harness.ts' {
  interface Harness<A, W> {
    /** Queues the tasks that the config lists for this type of event. */
    emit(event: SystemEvent): Promise<Run[]>;
  }
}

const LONGEST_DELAY_MS = 100 * 365 * 86_400_000;

// Without an offset, each process would read a time in its own zone.
const timeWithOffset = z.iso.datetime({ offset: true });
const timeMs = field.readAs("a Date, or a time with its offset such as '2030-01-31T09:00:00+08:00'", (value) => {
  const isTime = value instanceof Date || timeWithOffset.safeParse(value).success;
  const ms = isTime ? new Date(value as Date | string).getTime() : Number.NaN;
  return Number.isNaN(ms) ? undefined : ms;
});

export const processes = defineFeature({
  configKeys: {
    schedules: z.record(z.string(), scheduleSchema).optional(),
    events: z.record(z.string(), field.listOf(standingTask)).optional(),
  },
  taskKeys: {
    priority: priority.optional(),
    delay: field.durationMs.refine((ms) => ms <= LONGEST_DELAY_MS, 'It must be at most 100 years.').optional(),
    at: timeMs.optional(),
  },
  async configure({ config: { schedules: written = {}, events = {} }, deployment }) {
    for (const [type, tasks] of Object.entries(events))
      for (const [index, task] of tasks.entries()) checkTarget(task, ['events', type, index], deployment);
    const schedules = await Promise.all(
      Object.entries(written).map(([name, schedule]) => buildSchedule(name, schedule, deployment)),
    );

    return (host) => ({
      accept({ priority: rank, delay, at }, task) {
        if (delay !== undefined && at !== undefined)
          throw new LongreinError('invalid_task', 'The task has both `delay` and `at`.', 'Keep one of them.');
        const startAtMs = at ?? Math.floor(task.createdAtMs) + (delay ?? 0);
        if (startAtMs > task.createdAtMs) task.startAtMs = startAtMs;
        if (rank) task.priority = rank;
        const version = task.kind === 'workflow' ? deployment.workflows.get(task.name)?.version : undefined;
        if (version !== undefined) task.version = version;
      },
      api: (viewer) => ({ emit: (event) => emit(host, events, event, viewer) }),
      async work({ until, signal }) {
        if (schedules.length === 0) return;
        const { keepSchedules, Scheduler } = await import('./scheduler.ts');
        if (until === 'idle') await Promise.all(schedules.map((each) => new Scheduler(host, each).catchUp()));
        else await keepSchedules(host, schedules, signal);
      },
    });
  },
});
