import type { Cron } from 'croner';
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { configError } from '../../base/config/source.ts';
import { messageOf } from '../../base/errors.ts';
import type { Deployment } from '../../kernel/deployment.ts';
import { checkTarget, standingTask } from './standing-task.ts';

const OVERLAPS = ['skip', 'queue', 'interrupt', 'allow'] as const;
const MISSES = ['once', 'skip', 'all'] as const;

export type ScheduleConfig = z.input<typeof scheduleSchema>;

export type Schedule = Required<Pick<z.output<typeof scheduleSchema>, 'task' | 'overlap' | 'missed'>> & {
  name: string;
  cron: Cron;
  rule: string;
};

const choice = <Word extends string>(words: readonly Word[]): z.ZodType<Word, Word> =>
  field.readAs(`one of ${words.join(', ')}`, (value) => words.find((word) => word === value));

function readTimeZone(value: unknown): string | undefined {
  try {
    return typeof value === 'string' && new Intl.DateTimeFormat('en', { timeZone: value }) ? value : undefined;
  } catch {
    return undefined;
  }
}

export const scheduleSchema = z.strictObject({
  /**
   * Five fields, or six with seconds first. Names such as `@daily` work too. A fixed time that a change of clocks skips
   * fires at the jump, and one that comes twice fires the first time.
   */
  cron: field.name,
  /** An IANA name such as `'Asia/Shanghai'`. UTC by default, whatever the worker's own zone. */
  timezone: field.readAs("a time zone such as 'Asia/Shanghai' or 'UTC'", readTimeZone).optional(),
  /** What each firing starts. */
  task: standingTask,
  /**
   * What a firing does while the run of the one before has not ended: it is dropped (`skip`, the default), starts when
   * that run ends (`queue`, the default with `missed: all`), cancels it (`interrupt`), or runs beside it (`allow`).
   */
  overlap: choice(OVERLAPS).optional(),
  /**
   * Which firings run after no worker was there: the latest (`once`, the default), none that is over a minute late
   * (`skip`), or the last 100 (`all`).
   */
  missed: choice(MISSES).optional(),
});

export async function buildSchedule(
  name: string,
  config: z.output<typeof scheduleSchema>,
  deployment: Deployment,
): Promise<Schedule> {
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
