// One case: the conversation, the request, the files and what was done for the customer before.
import { useEffect } from 'react';
import { Link } from 'wouter';
import type { Case, CaseName } from '../../src/app/console/desk/case.ts';
import { at, client, useApi } from '../api.ts';
import { Artifacts } from '../parts/artifacts.tsx';
import { Badge, Card, Loaded } from '../parts/basics.tsx';
import { More, usePages } from '../parts/pages.tsx';
import { useCan, useMe } from '../shell/me.ts';
import { t, term, time } from '../words.ts';
import { Conversation } from './conversation.tsx';
import { readCase } from './live.ts';
import { RequestForm } from './request.tsx';
import { briefly } from './words.ts';

const EFFECTS = 10;

/** Reads again when the server says that something has changed. */
export function useRefresh(stamp: string | undefined, { mutate }: { mutate: () => Promise<unknown> }): void {
  // oxlint-disable-next-line react-hooks/exhaustive-deps
  useEffect(() => void (stamp && mutate()), [stamp]);
}

function Effects({ user, stamp }: { user: string; stamp?: string }) {
  const effects = usePages(['effects', user], async (before?: string) => {
    const rows = await client.effects.list({ user, before, limit: EFFECTS });
    return { rows, next: rows.at(EFFECTS - 1)?.id };
  });
  useRefresh(stamp, effects);
  return (
    <Card title={t('Done for this customer', '已为该客户执行')}>
      <Loaded from={effects}>
        {(rows) =>
          rows.length === 0 ? (
            <p className="quiet">{t('Nothing so far.', '暂无记录。')}</p>
          ) : (
            rows.map(({ id, tool, args, outcome, at: when }) => (
              <p key={id}>
                <Badge word={outcome} /> <strong>{tool}</strong> {briefly(args)}
                <br />
                <small className="quiet">{time(when)}</small>
              </p>
            ))
          )
        }
      </Loaded>
      <More of={effects} />
    </Card>
  );
}

function Files({ of: { user, session }, stamp }: { of: Case; stamp?: string }) {
  const files = useApi(client.artifacts.list, [{ session, user: user.id }]);
  useRefresh(stamp, files);
  return (
    <Card title={t('Files', '文件')}>
      <Loaded from={files}>
        {(all) =>
          all.length === 0 ? <p className="quiet">{t('None.', '无。')}</p> : <Artifacts of={all} user={user.id} />
        }
      </Loaded>
    </Card>
  );
}

/** The caller keys it by the case's name. */
export function CasePanel({ name, stamp, viewers }: { name: CaseName; stamp?: string; viewers: string[] }) {
  const found = useApi(readCase, [name]);
  const [can, me] = [useCan(), useMe()];
  useRefresh(stamp, found);
  const reread = () => found.mutate();

  function show(shown: Case) {
    const { user, session, request, isFork, others } = shown;
    const mayRead = can('sessions:read') || user.id === me.id;
    return (
      <>
        <header className="row">
          <h2 className="clip">{user.id}</h2>
          {isFork && <Badge word="fork" />}
          <span className="quiet clip grow">{session}</span>
          <span className="viewers clip" aria-live="polite">
            {viewers.length > 0 && t(`Also here: ${viewers.join(', ')}`, `正在查看：${viewers.join('、')}`)}
          </span>
        </header>
        <div className="panes">
          {request && <RequestForm request={request} isFork={isFork} hasKeys onDecided={reread} />}
          <Conversation of={shown} mayRead={mayRead} onChanged={reread} />
          <div className="background">
            {others.length > 0 && (
              <Card title={t('Waiting in this conversation', '此对话中的待办')}>
                {others.map(({ id, kind, tool }) => (
                  <p key={id}>
                    <Link href={at`/inbox?wait=${id}`}>
                      {kind === 'transfer' || !tool ? term(kind) : `${term(kind)} · ${tool}`}
                    </Link>
                  </p>
                ))}
              </Card>
            )}
            {can('effects:read') && <Effects user={user.id} stamp={stamp} />}
            {mayRead && <Files of={shown} stamp={stamp} />}
          </div>
        </div>
      </>
    );
  }

  return (
    <section className="case" aria-label={t('The case', '当前事项')}>
      {/* A failed refresh would otherwise push the form down. */}
      <Loaded from={found.data ? { data: found.data } : found}>{show}</Loaded>
    </section>
  );
}
