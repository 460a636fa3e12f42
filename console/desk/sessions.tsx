import { isDryRun } from '../../src/kernel/runtime/dry-runs.ts';
import { client } from '../api.ts';
import { Badge, Filter } from '../parts/basics.tsx';
import { More, type Page, usePages } from '../parts/pages.tsx';
import { useFilters } from '../shell/address.ts';
import { useCan } from '../shell/me.ts';
import { t, time } from '../words.ts';
import { Desk } from './desk.tsx';
import { usePulse } from './live.ts';

const limit = 50;

type Found = { id: string; session: string; user: { id: string }; createdAt: string };

/** Sessions are not indexed by name, but their runs are. */
async function find(user: string | undefined, session: string, before?: string): Promise<Page<Found, string>> {
  const query = { user, before, limit };
  const rows = await (session ? client.runs.list({ ...query, session }) : client.sessions.list(query));
  return { rows, next: rows.at(limit - 1)?.id };
}

export function SessionsPage() {
  const [{ customer, named, user, session }, setFilters] = useFilters({
    customer: '',
    named: '',
    user: '',
    session: '',
  });
  const can = useCan();
  const pages = usePages(['sessions', customer, named], (before?: string) =>
    find(customer || undefined, named, before),
  );
  const chosen = user && session ? { user, session } : undefined;
  const live = usePulse({ case: chosen });
  const each = pages.data && [
    ...new Map(pages.data.map((row) => [JSON.stringify([row.user.id, row.session]), row])).values(),
  ];

  return (
    <Desk
      title={t('Conversations', '对话列表')}
      empty={t('No conversation was found.', '没有找到对话。')}
      live={live}
      chosen={chosen}
      onChoose={(name) => setFilters(name && 'session' in name ? name : { user: '', session: '' })}
      entries={{
        error: pages.error,
        data: each?.map((row) => ({
          name: { user: row.user.id, session: row.session },
          sessionId: row.id,
          content: (
            <>
              <span className="first">
                <strong className="clip grow">{row.user.id}</strong>
                {isDryRun(row) && <Badge word="fork" />}
              </span>
              <span className="clip">{row.session}</span>
              <small className="quiet clip">{time(row.createdAt)}</small>
            </>
          ),
        })),
      }}
      filters={
        <>
          <Filter
            label={t('Customer', '客户')}
            value={customer}
            onChange={(value) => setFilters({ customer: value })}
          />
          {can('runs:read') && (
            <Filter label={t('Session', '会话')} value={named} onChange={(value) => setFilters({ named: value })} />
          )}
        </>
      }
      footer={
        <>
          <button onClick={() => void pages.mutate()}>{t('Refresh', '刷新')}</button>
          <More of={pages} />
        </>
      }
    />
  );
}
