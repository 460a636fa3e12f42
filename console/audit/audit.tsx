import { useEffect, useState } from 'react';
import { Link } from 'wouter';
import type { Verification } from '../../src/kernel/journal/verify.ts';
import type { AuditRecord } from '../../src/kernel/runtime/audit-entry.ts';
import { at, client, filled, save } from '../api.ts';
import { Action, Badge, Filter, Loaded, Problem, Table } from '../parts/basics.tsx';
import { DateRange, instantsOf } from '../parts/date-range.tsx';
import { More, usePages } from '../parts/pages.tsx';
import { useFilters } from '../shell/address.ts';
import { useCan } from '../shell/me.ts';
import { addTerms, count, t, term, time } from '../words.ts';
import './audit.css';

addTerms({ damaged: t('damaged', '已损坏'), intact: t('intact', '完好'), edited: t('edited', '已修改') });

const ROLES = { system: t('the system', '系统'), operator: t('code or command line', '代码或命令行') };

function detailsOf({ verdict, session, reason, tiers, sensitive }: AuditRecord): string {
  if (verdict === 'damaged' && session)
    return t(
      `The session ${session} was changed in the store. Its records from the damage on cannot be shown.`,
      `会话 ${session} 在存储中被改动，损坏处之后的记录无法显示。`,
    );
  return [
    reason,
    tiers && `${t('Tier', '层级')}: ${tiers.map(term).join(', ')}`,
    sensitive && `${t('Sensitive', '敏感数据')}: ${sensitive.join(', ')}`,
  ]
    .filter(Boolean)
    .join(' · ');
}

const verdictOf = ({ ok, records, uncovered, problems }: Verification): string =>
  ok
    ? t(
        `Intact: ${count(records)} records. Not yet under a checkpoint: ${count(uncovered)}.`,
        `完好：共 ${count(records)} 条记录，其中 ${count(uncovered)} 条尚无检查点。`,
      )
    : t(`The store is damaged: ${problems.length} found.`, `存储已损坏：发现 ${problems.length} 处问题。`);

export function AuditPage() {
  const [filters, setFilters] = useFilters({ actor: '', user: '', words: '', from: '', to: '' });
  const { from, to, ...named } = filters;
  const filter = filled({ ...named, ...instantsOf(filters) });
  const pages = usePages<AuditRecord>(['audit', filter], async (before) => {
    const { records, next } = await client.audit.latest({ ...filter, before });
    return { rows: records, next };
  });
  // A rare filter's first pages may be empty, which must not pass for "no record fits".
  const isSearching = pages.data?.length === 0 && pages.hasMore;
  useEffect(() => {
    if (isSearching && !pages.isLoadingMore && !pages.error) pages.more();
  });
  const can = useCan();
  const [problems, setProblems] = useState<Verification['problems']>([]);

  async function verify(): Promise<Verification> {
    const found = await client.audit.verify();
    setProblems(found.problems);
    if (!found.ok) throw new Error(verdictOf(found));
    return found;
  }

  return (
    <>
      <div className="row filters">
        <Filter label={t('Who acted', '操作者')} value={named.actor} onChange={(actor) => setFilters({ actor })} />
        <Filter label={t('Whose data', '数据所属用户')} value={named.user} onChange={(user) => setFilters({ user })} />
        <Filter
          label={t('Action, object or verdict', '操作、对象或结果')}
          value={named.words}
          onChange={(words) => setFilters({ words })}
        />
        <DateRange value={{ from, to }} onChange={setFilters} />
      </div>
      <div className="row">
        <button onClick={() => void pages.mutate()}>{t('Refresh', '刷新')}</button>
        <Action needs="audit:verify" work={verify} done={verdictOf}>
          {t('Verify', '校验')}
        </Action>
        {(['csv', 'jsonl'] as const).map((format) => (
          <Action
            key={format}
            work={async () => save(await client.audit.export({ ...filter, format, order: 'time' }), `audit.${format}`)}
            done={t(`Exported as audit.${format}.`, `已导出为 audit.${format}。`)}
          >
            {t('Export', '导出')} {format.toUpperCase()}
          </Action>
        ))}
      </div>
      {problems.map((problem) => (
        <Problem key={problem.message} error={problem} />
      ))}
      <Loaded from={{ ...pages, data: isSearching ? undefined : pages.data }}>
        {(records) => (
          <Table
            className="stacks"
            rows={records}
            empty={t('No record fits.', '没有符合条件的记录。')}
            columns={[
              [t('Time', '时间'), (record) => time(record.at)],
              [t('Who acted', '操作者'), ({ who }) => (typeof who === 'string' ? <i>{ROLES[who]}</i> : who.id)],
              [
                t('Whose data', '数据所属用户'),
                ({ who, subject, session }) => (subject ?? (session && typeof who === 'object' ? who : undefined))?.id,
              ],
              [t('Action', '操作'), (record) => <code>{record.action}</code>],
              [
                t('Object', '对象'),
                ({ runId, object }) =>
                  runId && can('runs:read') ? <Link href={at`/runs/${runId}`}>{object}</Link> : object,
                'clip name',
              ],
              [t('Verdict', '结果'), (record) => <Badge word={record.verdict} />],
              [t('Details', '详情'), detailsOf, 'wraps details'],
            ]}
          />
        )}
      </Loaded>
      {!isSearching && <More of={pages} />}
    </>
  );
}
