import { useState } from 'react';
import { Link } from 'wouter';
import { isShared, type Memory } from '../../src/plugins/memory/store/memory.ts';
import { at, client, filled, useApi } from '../api.ts';
import { Action, Area, Badge, Card, Choice, Empty, Filter, Form, Loaded, Problem } from '../parts/basics.tsx';
import { More, type Page, usePages } from '../parts/pages.tsx';
import { useFilters } from '../shell/address.ts';
import { useDraft } from '../shell/drafts.ts';
import { useCan, useMe } from '../shell/me.ts';
import { neverShrinks, useSteadyRows } from '../shell/steady.ts';
import { t, term, time } from '../words.ts';
import { Graph } from './graph.tsx';

const TIERS = ['', 'profile', 'event', 'session', 'knowledge', 'lesson'];
const PAGE = 50;
const MOST_RELATIONS = 40;

/** A list goes on after an id. A search has no such place, so it is asked for more. */
async function find(
  { query, ...rest }: Record<'query' | 'tier' | 'user', string>,
  cursor?: string,
): Promise<Page<Memory, string>> {
  if (!query) {
    const rows = await client.memory.list({ ...filled(rest), limit: PAGE, after: cursor });
    return { rows, next: rows[PAGE - 1]?.id };
  }
  const limit = Number(cursor ?? 0) + PAGE;
  const found = await client.memory.search(query, { ...filled(rest), limit });
  return { rows: found.slice(limit - PAGE), next: found.length === limit ? String(limit) : undefined };
}

function MemoryCard({
  memory,
  isOwn,
  isGone,
  refresh,
}: {
  memory: Memory;
  isOwn: boolean;
  isGone: boolean;
  refresh: () => unknown;
}) {
  const { id, version, text, source } = memory;
  const [draft, setDraft] = useDraft<string | null>(`memory/${id}`, null);
  const [corrected, setCorrected] = useState<Memory>();
  const [hasForgotten, setForgotten] = useState(false);
  const isForgotten = hasForgotten || isGone;
  const can = useCan();
  const shared = isShared(memory.tier);
  const shown = corrected && corrected.version > version ? corrected : memory;
  const seen = { shared, version: shown.version };
  const refused = (error: unknown) => (refresh(), Promise.reject(error));
  const correct = () =>
    client.memory
      .correct(id, { ...seen, text: draft! })
      .then((saved) => (setCorrected(saved), setDraft(undefined)), refused);
  const forget = () => client.memory.delete(id, seen).then(() => (setForgotten(true), setDraft(undefined)), refused);

  return (
    <article className="card" ref={neverShrinks}>
      <header className="row">
        <Badge word={memory.tier} />
        <small className="quiet grow">
          {time(memory.at)} · {term(source.by)}
        </small>
        {source.runId && can('runs:read') && (
          <Link href={at`/runs/${source.runId}`}>{t('Open the run', '查看运行')}</Link>
        )}
        {(shared ? can('memory:share') : isOwn) && (
          <>
            <button
              disabled={isForgotten}
              aria-pressed={draft !== null}
              onClick={() => setDraft(draft === null ? shown.text : undefined)}
            >
              {t('Correct', '更正')}
            </button>
            <Action
              disabled={isForgotten}
              about={text.slice(0, 80)}
              confirm={{
                title: t('Forget this, with all its versions?', '删除此记忆及其所有版本？'),
                detail: <p>{shown.text}</p>,
                yes: t('Forget it', '确认删除'),
              }}
              work={forget}
              done={t('The memory is forgotten.', '记忆已删除。')}
            >
              {t('Forget', '遗忘')}
            </Action>
          </>
        )}
      </header>
      {draft === null ? (
        <p>
          {memory.field && <strong>{memory.field}: </strong>}
          {isForgotten ? (
            <em className="quiet">
              {hasForgotten ? t('Forgotten.', '已删除。') : t('No longer in this list.', '已不在此列表中。')}
            </em>
          ) : (
            shown.text
          )}
        </p>
      ) : (
        <Form submit={t('Save', '保存')} done={t('The memory is corrected.', '记忆已更正。')} onSubmit={correct}>
          <Area label={t('Text', '内容')} value={draft} onChange={(event) => setDraft(event.target.value)} required />
        </Form>
      )}
    </article>
  );
}

export function MemoryPage() {
  const [{ entity, ...filters }, setFilters] = useFilters({ user: '', query: '', tier: '', entity: '' });
  const { user } = filters;
  const [me, can] = [useMe(), useCan()];
  const memories = usePages<Memory>(['memory', filters], (cursor) => find(filters, cursor));
  const { rows, isGone } = useSteadyRows(JSON.stringify(filters), memories.data, ({ id }) => id);
  const walked = useApi(
    client.memory.graph,
    entity ? [{ from: entity, limit: MOST_RELATIONS, ...filled({ user }) }] : null,
  );
  const listed = memories.data?.flatMap((memory) => memory.relations ?? []).slice(0, MOST_RELATIONS);
  return (
    <>
      <div className="row filters">
        {can('sessions:read') && (
          <Filter
            label={t('Customer', '客户')}
            placeholder={t('Yourself', '你自己')}
            value={user}
            onChange={(id) => setFilters({ user: id })}
          />
        )}
        <Filter label={t('Search', '搜索')} value={filters.query} onChange={(query) => setFilters({ query })} />
        <Choice
          label={t('Tier', '层级')}
          options={TIERS}
          value={filters.tier}
          onChange={(event) => setFilters({ tier: event.target.value })}
        />
      </div>
      <div className="columns">
        <div>
          <Loaded from={{ data: rows, error: memories.error }}>
            {(found) =>
              found.length === 0 ? (
                <Empty>{t('No memory fits.', '没有符合条件的记忆。')}</Empty>
              ) : (
                found.map((memory) => (
                  <MemoryCard
                    key={`${user}/${memory.id}`}
                    memory={memory}
                    isOwn={!user || user === me.id}
                    isGone={isGone(memory)}
                    refresh={memories.mutate}
                  />
                ))
              )
            }
          </Loaded>
          <More of={memories} />
        </div>
        <div>
          <Card title={t('Graph', '关系图')}>
            <div className="row">
              <Filter label={t('Entity', '实体')} value={entity} onChange={(name) => setFilters({ entity: name })} />
            </div>
            <Problem error={walked.error} />
            <Graph relations={(entity ? walked.data : listed) ?? []} />
          </Card>
        </div>
      </div>
    </>
  );
}
