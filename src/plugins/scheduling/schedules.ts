import type { Cron } from 'croner';
import * as z from 'zod';
import type { Deployment } from '../../kernel/deployment.ts';
import * as field from '../../base/config/fields.ts';
import { configError } from '../../base/config/source.ts';
import { messageOf } from '../../base/errors.ts';
import { checkTarget, type StandingTask, standingTask } from './standing-task.ts';

const OVERLAPS = ['skip', 'queue', 'interrupt', 'allow'] as const;
const MISSES = ['once', 'skip', 'all'] as const;

export type ScheduleConfig = {
  /** Five fields, or six with seconds first. */
  cron: string;
  /** An IANA name such as `'Asia/Shanghai'`. UTC by default, whatever the worker's own zone. */
  timezone?: string;
  /** What each firing starts. */
  task: StandingTask;
  /** What a firing does while the run of the one before has not ended. `'skip'` by default. */
  overlap?: (typeof OVERLAPS)[number];
  /** What becomes of firings that no worker was there for. `'once'` by default. */
  missed?: (typeof MISSES)[number];
};

export type Schedule = Required<Pick<ScheduleConfig, 'task' | 'overlap' | 'missed'>> & {
  name: string;
  cron: Cron;
  rule: string;
};

const choice = <Word extends string>(words: readonly Word[]): z.ZodType<Word> =>
  field.readAs(`one of ${words.join(', ')}`, (value) => words.find((word) => word === value));

function readTimeZone(value: unknown): string | undefined {
  try {
    return typeof value === 'string' && new Intl.DateTimeFormat('en', { timeZone: value }) ? value : undefined;
  } catch {
    return undefined;
  }
}

export const scheduleSchema = z.strictObject({
  cron: field.name,
  timezone: field.readAs("a time zone such as 'Asia/Shanghai' or 'UTC'", readTimeZone).optional(),
  task: standingTask,
  overlap: choice(OVERLAPS).optional(),
  missed: choice(MISSES).optional(),
});

export async function buildSchedule(name: string, config: ScheduleConfig, deployment: Deployment): Promise<Schedule> {
  const { timezone = 'UTC', task, missed = 'once', overlap = missed === 'all' ? 'queue' : 'skip' } = config;
  const path = ['schedules', name];
  checkTarget(task, [...path, 'task'], deployment);
  const { Cron } = await import('croner');
  try {
    // Without this rule, '30 1,13 * * *' would fire twice in the hour that the end of summer time repeats.
    const cron = new Cron(config.cron.trim(), { timezone, fixedTimeRule: 'no-wildcard' });
    // Croner reads text with a colon as a date.
    if (cron.getOnce() || !cron.nextRun(new Date(0))) throw new Error('it names no time that comes round.');
    return { name, cron, rule: `${config.cron} ${timezone}`, task, overlap, missed };
  } catch (error) {
    throw configError(
      deployment.source,
      [...path, 'cron'],
      `the cron of "${name}" is wrong: ${messageOf(error).replace('CronPattern: ', '')}`,
      "Write minute, hour, day, month and weekday, as in '0 9 * * MON-FRI'.",
    );
  }
}
