import { useState } from 'react';
import type { QueueFilter, QueueRow } from '../../src/app/console/desk/queue.ts';
import { client, useApi } from '../api.ts';
import { Badge, Choice, Filter } from '../parts/basics.tsx';
import { More, type Page, usePages } from '../parts/pages.tsx';
import { useFilters } from '../shell/address.ts';
import { useCan } from '../shell/me.ts';
import { t, time } from '../words.ts';
import { useRefresh } from './case.tsx';
import { Desk } from './desk.tsx';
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

/** Every row that has been shown keeps its place until the person clears the decided ones. New ones go to the end. */
function useSteadyRows(list: string, open: QueueRow[] | undefined) {
  const [kept, keep] = useState({ list, rows: [] as QueueRow[] });
  const before = kept.list === list ? kept.rows : [];
  const known = new Set(before.map(({ id }) => id));
  const current = new Map(open?.map((row) => [row.id, row]));
  const rows = [
    ...before.map((row) => current.get(row.id) ?? row),
    ...current.values().filter(({ id }) => !known.has(id)),
  ];
  if (kept.list !== list || rows.length > before.length) keep({ list, rows });
  const isGone = ({ id }: QueueRow): boolean => open !== undefined && !current.has(id);
  return { rows: open && rows, isGone, clear: () => keep({ list, rows: [] }) };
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
      <Badge word={isGone ? 'done' : row.kind} />
    </span>
    <span className="clip">{row.args ? `${row.tool ?? ''} ${briefly(row.args)}` : row.message}</span>
    <small className="quiet clip">{isGone ? <Verdict id={row.id} /> : time(row.createdAt)}</small>
  </>
);

export function InboxPage() {
  const [{ kind, user, forks, wait }, setFilters] = useFilters({ kind: '', user: '', forks: '', wait: '' });
  const can = useCan();
  const filter = { kind: kind || undefined, user: user || undefined, forks: forks !== '' };
  const pages = usePages(['queue', filter], (before?: string) => readQueue({ ...filter, before }), 15_000);
  const { rows, isGone, clear } = useSteadyRows(JSON.stringify(filter), pages.data);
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
      filters={
        <>
          <Choice
            label={t('Kind', '类型')}
            options={KINDS}
            value={kind}
            onChange={(event) => setFilters({ kind: event.target.value })}
          />
          {can('waits:decide') && (
            <Filter label={t('Customer', '客户')} value={user} onChange={(value) => setFilters({ user: value })} />
          )}
          {can('evals:run') && (
            <button aria-pressed={filter.forks} onClick={() => setFilters({ forks: forks ? '' : 'only', wait: '' })}>
              {t('Forks', '分叉')}
            </button>
          )}
        </>
      }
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
