import type { ReactNode } from 'react';
import type { QueueFilter, QueueRow } from '../../src/app/console/desk/queue.ts';
import { client, useApi } from '../api.ts';
import { Badge, Choice, Filter } from '../parts/basics.tsx';
import { More, type Page, usePages } from '../parts/pages.tsx';
import { useFilters } from '../shell/address.ts';
import { useCan } from '../shell/me.ts';
import { useSteadyRows } from '../shell/steady.ts';
import { waitWords } from '../shell/wait-words.ts';
import { t, time } from '../words.ts';
import { useRefresh } from './case.tsx';
import { Desk } from './desk.tsx';
import { Held, useUnansweredCount } from './held.tsx';
import { usePulse } from './live.ts';
import { briefly, verdictOf } from './words.ts';

const KINDS = [
  '',
  'approval',
  'transfer',
  'unknown-outcome',
  'review',
  'escalation',
  'input',
  'limit',
  'authorization',
  'callback',
];

const readQueue = (query: QueueFilter & { before?: string }) =>
  client.request<Page<QueueRow, string>>('GET', '/desk/queue', { query });

/** For the navigation. */
export function useWaitingCount(): string | undefined {
  const { rows = [], next } = useApi(readQueue, [{}], 5000).data ?? {};
  return rows.length > 0 ? `${rows.length}${next ? '+' : ''}` : undefined;
}

function Verdict({ id }: { id: string }) {
  const { data } = useApi(client.waits.get, [id]);
  return <strong className="clip">{data && verdictOf(data)}</strong>;
}

const Row = ({ row, isGone, isFork }: { row: QueueRow; isGone: boolean; isFork: boolean }) => (
  <>
    <span className="first">
      <strong className="clip grow">{row.user.id}</strong>
      {isFork && <Badge word="fork" />}
      {!isGone && (row.count ?? 1) > 1 && <small className="quiet">{`${row.approvals}/${row.count}`}</small>}
      <Badge word={isGone ? 'done' : row.confirm ? 'confirmation' : row.kind} />
    </span>
    <span className="gist">
      {row.args ? [row.tool, briefly(row.args)].filter(Boolean).join(': ') : waitWords(row.message)}
    </span>
    <small className="quiet clip">{isGone ? <Verdict id={row.id} /> : time(row.createdAt)}</small>
  </>
);

function Waiting({
  filter,
  filters,
}: {
  filter: Required<Pick<QueueFilter, 'forks'>> & QueueFilter;
  filters: ReactNode;
}) {
  const [{ wait }, setFilters] = useFilters({ wait: '' });
  const pages = usePages(['queue', filter], (before?: string) => readQueue({ ...filter, before }), 15_000);
  const { rows, isGone, clear } = useSteadyRows(JSON.stringify(filter), pages.data, ({ id }) => id);
  const chosen = wait ? { wait } : undefined;
  const live = usePulse({ queue: { ...filter, shown: pages.data?.length ?? 0 }, case: chosen });
  useRefresh(live.pulse?.queue, pages);

  return (
    <Desk
      title={t('Queue', '队列')}
      empty={t('Nothing is waiting for you.', '没有待办事项。')}
      live={live}
      chosen={chosen}
      onChoose={(name) => setFilters({ wait: name && 'wait' in name ? name.wait : '' })}
      entries={{
        error: pages.error,
        data: rows?.map((row) => ({
          name: { wait: row.id },
          sessionId: row.sessionId,
          content: <Row row={row} isGone={isGone(row)} isFork={filter.forks} />,
        })),
      }}
      filters={filters}
      footer={
        <>
          <button disabled={!rows?.some(isGone)} onClick={clear}>
            {t('Clear decided', '清除已处理')}
          </button>
          <More of={pages} />
        </>
      }
    />
  );
}

/** Each list, and the permission that it needs. */
const LISTS = [
  ['', t('Waiting', '待处理'), undefined],
  ['mine', t('Held by me', '我接管的'), 'sessions:hold'],
  ['held', t('All held', '全部接管'), 'sessions:hold'],
  ['forks', t('Forks', '分叉'), 'evals:run'],
] as const;

export function InboxPage() {
  const [{ show, kind, user }, setFilters] = useFilters({
    show: '',
    kind: '',
    user: '',
    wait: '',
    of: '',
    session: '',
  });
  const can = useCan();
  const unanswered = useUnansweredCount();
  const lists = LISTS.filter(([, , needs]) => !needs || can(needs));
  const isHeld = show === 'mine' || show === 'held';
  const filters = (
    <>
      {lists.length > 1 && (
        <div className="tabs">
          {lists.map(([name, title]) => (
            <button
              key={name}
              aria-pressed={name === show}
              onClick={() => setFilters({ show: name, wait: '', of: '', session: '' })}
            >
              {title}
              {name === 'mine' && unanswered > 0 && (
                <span className="dot" role="img" aria-label={t(`${unanswered} unanswered`, `${unanswered} 条未回复`)} />
              )}
            </button>
          ))}
        </div>
      )}
      <Choice
        label={t('Kind', '类型')}
        options={KINDS}
        value={isHeld ? '' : kind}
        disabled={isHeld}
        onChange={(event) => setFilters({ kind: event.target.value })}
      />
      {can('waits:decide', 'sessions:hold') && (
        <Filter label={t('Customer', '客户')} value={user} onChange={(value) => setFilters({ user: value })} />
      )}
    </>
  );
  return isHeld ? (
    <Held by={show === 'mine' ? 'me' : 'anyone'} user={user || undefined} filters={filters} />
  ) : (
    <Waiting filter={{ kind: kind || undefined, user: user || undefined, forks: show === 'forks' }} filters={filters} />
  );
}
