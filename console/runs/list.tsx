import { Link, useLocation } from 'wouter';
import { type Run, RUN_STATUSES } from '../../src/kernel/runtime/run.ts';
import { at, client, filled } from '../api.ts';
import { Badge, Choice, Filter, Loaded, Table } from '../parts/basics.tsx';
import { DateRange, instantsOf } from '../parts/date-range.tsx';
import { More, usePages } from '../parts/pages.tsx';
import { useFilters } from '../shell/address.ts';
import { asText, count, duration, money, t, time } from '../words.ts';
import './runs.css';

const PAGE = 50;

export const timeTaken = ({ createdAt, endedAt }: Run): string =>
  endedAt ? duration(Date.parse(endedAt) - Date.parse(createdAt)) : '–';

export const titleOf = ({ input, id }: Run): string => asText(input).slice(0, 200) || id;

export const sessionOf = ({ user, session }: Run): string => at`/runs/session?user=${user.id}&session=${session}`;

/** Newest first. It is not refreshed unasked, since a new run would push the others down. */
export const useRuns = (filter: Record<string, string | undefined>) =>
  usePages<Run>(['runs', filter], async (before) => {
    const rows = await client.runs.list({ ...filled(filter), limit: PAGE, before });
    return { rows, next: rows[PAGE - 1]?.id };
  });

export function RunsPage() {
  const [, navigate] = useLocation();
  const [filters, setFilters] = useFilters({ status: '', agent: '', user: '', session: '', from: '', to: '' });
  const { from, to, ...filter } = filters;
  const runs = useRuns({ ...filter, ...instantsOf(filters) });
  return (
    <>
      <div className="row filters">
        <Choice
          label={t('Status', '状态')}
          options={['', ...RUN_STATUSES]}
          value={filter.status}
          onChange={(event) => setFilters({ status: event.target.value })}
        />
        <Filter
          label={t('Agent or workflow', '智能体或工作流')}
          value={filter.agent}
          onChange={(agent) => setFilters({ agent })}
        />
        <Filter label={t('User', '用户')} value={filter.user} onChange={(user) => setFilters({ user })} />
        <Filter label={t('Session', '会话')} value={filter.session} onChange={(session) => setFilters({ session })} />
        <Filter label={t('Go to a run id', '按运行 ID 打开')} value="" onChange={(id) => navigate(at`/runs/${id}`)} />
        <DateRange value={{ from, to }} onChange={setFilters} />
        <button onClick={() => void runs.mutate()}>{t('Refresh', '刷新')}</button>
      </div>
      <Loaded from={runs}>
        {(rows) => (
          <Table
            className="stacks"
            rows={rows}
            empty={t('No run fits.', '没有符合条件的运行。')}
            columns={[
              [t('Status', '状态'), (run) => <Badge word={run.status} />],
              [t('Task', '任务'), (run) => <Link href={at`/runs/${run.id}`}>{titleOf(run)}</Link>, 'clip task'],
              [t('Agent', '智能体'), (run) => run.agent ?? run.workflow],
              [t('User', '用户'), (run) => run.user.id],
              [t('Session', '会话'), (run) => <Link href={sessionOf(run)}>{run.session}</Link>, 'clip name'],
              [t('Steps', '步数'), (run) => count(run.steps), 'number'],
              [t('Cost', '费用'), (run) => money(run.usage.cost), 'number'],
              [t('Took', '耗时'), timeTaken, 'number'],
              [t('Started', '开始时间'), (run) => time(run.createdAt)],
            ]}
          />
        )}
      </Loaded>
      <More of={runs} />
    </>
  );
}
