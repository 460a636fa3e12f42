import { useState } from 'react';
import { Link } from 'wouter';
import type { Verification } from '../../src/kernel/journal/verify.ts';
import type { AuditRecord } from '../../src/kernel/runtime/audit-entry.ts';
import { at, client, filled, save, useApi } from '../api.ts';
import { Action, Badge, Field, Form, Loaded, Problem, Table } from '../parts/basics.tsx';
import { count, t, time } from '../words.ts';

const whoOf = ({ who }: AuditRecord): string => (typeof who === 'string' ? who : who.id);

function Verdict({ ok, records, uncovered, problems }: Verification) {
  if (!ok) return problems.map((problem) => <Problem key={problem.message} error={problem} />);
  return (
    <p className="good" role="status">
      {t(
        `Intact: ${count(records)} records. Not yet under a checkpoint: ${count(uncovered)}.`,
        `完好：共 ${count(records)} 条记录，其中 ${count(uncovered)} 条尚无检查点。`,
      )}
    </p>
  );
}

export function AuditPage() {
  const [{ words = '', ...filter }, setFilter] = useState<Record<string, string>>({ since: '24h' });
  const records = useApi(client.audit.latest, [filled({ ...filter, words })]);
  const [verification, setVerification] = useState<Verification>();
  const exportAs = async (format: 'jsonl' | 'csv') =>
    save(await client.audit.export({ ...filled(filter), format }), `audit.${format}`);
  return (
    <>
      <Form submit={t('Filter', '筛选')} onSubmit={(values) => (setFilter(values), records.mutate())}>
        <Field label={t('User', '用户')} name="user" />
        <Field label={t('Since', '起始')} name="since" defaultValue="24h" />
        <Field label={t('Until', '截止')} name="until" placeholder="2030-01-31" />
        <Field label={t('Action, object or verdict', '操作、对象或结果')} name="words" />
      </Form>
      <div className="row">
        <Action work={async () => setVerification(await client.audit.verify())}>{t('Verify', '校验')}</Action>
        {(['csv', 'jsonl'] as const).map((format) => (
          <Action key={format} work={() => exportAs(format)}>
            {t('Export', '导出')} {format.toUpperCase()}
          </Action>
        ))}
      </div>
      {verification && <Verdict {...verification} />}
      {records.data?.isWhole === false && (
        <p className="quiet">
          {t(
            'These are the newest records. For older ones, narrow the filter or export them.',
            '仅显示最新的记录。如需更早的记录，请缩小范围或导出。',
          )}
        </p>
      )}
      <Loaded from={records}>
        {(latest) => (
          <Table
            rows={latest.records}
            empty={t('No record fits.', '没有符合条件的记录。')}
            columns={[
              [t('Time', '时间'), (record) => time(record.at)],
              [t('Who', '操作者'), whoOf],
              [t('Action', '操作'), (record) => <code>{record.action}</code>],
              [
                t('Object', '对象'),
                ({ runId, object }) => (runId ? <Link href={at`/runs/${runId}`}>{object}</Link> : object),
                'clip',
              ],
              [t('Verdict', '结果'), (record) => <Badge word={record.verdict} />],
              [t('Reason', '原因'), (record) => record.reason, 'wraps'],
            ]}
          />
        )}
      </Loaded>
    </>
  );
}
