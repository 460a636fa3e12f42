// The conversations that staff have taken over, as a list of the inbox.
import { type ReactNode, useState } from 'react';
import type { HeldFilter, HeldRow } from '../../src/app/console/desk/holds.ts';
import { client, useApi } from '../api.ts';
import { Badge } from '../parts/basics.tsx';
import { More } from '../parts/pages.tsx';
import { useFilters } from '../shell/address.ts';
import { useCan } from '../shell/me.ts';
import { useSteadyRows } from '../shell/steady.ts';
import { t, time } from '../words.ts';
import { useRefresh } from './case.tsx';
import { Desk } from './desk.tsx';
import { usePulse } from './live.ts';

const PAGE = 50;

const readHeld = (query: HeldFilter) =>
  client.request<{ rows: HeldRow[]; hasMore: boolean }>('GET', '/desk/held', { query });

/** How many customers are waiting for this person's reply. */
export function useUnansweredCount(): number {
  const { data } = useApi(readHeld, useCan()('sessions:hold') ? [{ by: 'me', limit: PAGE }] : null, 5000);
  return data?.rows.filter(({ isUnanswered }) => isUnanswered).length ?? 0;
}

export function Held({ by, user, filters }: Omit<HeldFilter, 'limit'> & { filters: ReactNode }) {
  const [{ of, session }, setFilters] = useFilters({ of: '', session: '' });
  const [limit, setLimit] = useState(PAGE);
  const held = useApi(readHeld, [{ by, user, limit }]);
  const { rows, isGone, clear } = useSteadyRows(JSON.stringify([by, user]), held.data?.rows, ({ id }) => id);
  const chosen = of && session ? { user: of, session } : undefined;
  const live = usePulse({ held: { by, user, limit }, case: chosen });
  useRefresh(live.pulse?.queue, held);

  const content = (row: HeldRow) => (
    <>
      <span className="first">
        <strong className="clip grow">{row.user.id}</strong>
        {isGone(row) ? <Badge word="done" /> : row.isUnanswered && <Badge word="unanswered" />}
      </span>
      <span className="clip">{isGone(row) ? t('Handed back', '已交还') : t(`With ${row.by}`, `${row.by} 接待中`)}</span>
      <small className="quiet clip">{time(row.since)}</small>
    </>
  );

  return (
    <Desk
      title={t('Queue', '队列')}
      empty={t('No conversation has been taken over.', '没有已接管的对话。')}
      live={live}
      chosen={chosen}
      onChoose={(name) =>
        setFilters(name && 'session' in name ? { of: name.user, session: name.session } : { of: '', session: '' })
      }
      entries={{
        error: held.error,
        data: rows?.map((row) => ({
          name: { user: row.user.id, session: row.session },
          sessionId: row.id,
          content: content(row),
        })),
      }}
      filters={filters}
      footer={
        <>
          <button disabled={!rows?.some(isGone)} onClick={clear}>
            {t('Clear decided', '清除已处理')}
          </button>
          <More
            of={{ hasMore: held.data?.hasMore ?? false, isLoadingMore: false, more: () => setLimit(limit + PAGE) }}
          />
        </>
      }
    />
  );
}
