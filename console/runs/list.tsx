import { useState } from 'react';
import { Link, useLocation } from 'wouter';
import { type Run, RUN_STATUSES } from '../../src/kernel/runtime/run.ts';
import { at, client, filled, useApi } from '../api.ts';
import { Badge, Choice, Field, Form, Loaded, Table } from '../parts/basics.tsx';
import { asText, count, duration, money, t, time } from '../words.ts';

const PAGE = 50;

export const timeTaken = ({ createdAt, endedAt }: Run): string =>
  endedAt ? duration(Date.parse(endedAt) - Date.parse(createdAt)) : '–';

export function RunsPage() {
  const [, navigate] = useLocation();
  const [filter, setFilter] = useState<Record<string, string>>({});
  const [cursors, setCursors] = useState<string[]>([]);
  const runs = useApi(client.runs.list, [{ ...filled(filter), limit: PAGE, before: cursors.at(-1) }], 3000);

  function search({ id, ...values }: Record<string, string>): void {
    if (id) return navigate(at`/runs/${id.trim()}`);
    setFilter(values);
    setCursors([]);
  }

  return (
    <>
      <Form submit={t('Search', '搜索')} onSubmit={search}>
        <Choice
          label={t('Status', '状态')}
          name="status"
          options={['', ...RUN_STATUSES]}
          onChange={(event) => event.target.form?.requestSubmit()}
        />
        <Field label={t('Agent or workflow', '智能体或工作流')} name="agent" />
        <Field label={t('User', '用户')} name="user" />
        <Field label={t('Session', '会话')} name="session" />
        <Field label={t('Run id', '运行 ID')} name="id" />
      </Form>
      <Loaded from={runs}>
        {(rows) => (
          <>
            <Table
              rows={rows}
              empty={t('No run fits. Start one in Chat.', '没有符合条件的运行。可在“对话”中发起。')}
              columns={[
                [t('Status', '状态'), (run) => <Badge word={run.status} />],
                [
                  t('Task', '任务'),
                  (run) => <Link href={at`/runs/${run.id}`}>{asText(run.input).slice(0, 200) || run.id}</Link>,
                  'clip',
                ],
                [t('Agent', '智能体'), (run) => run.agent ?? run.workflow],
                [t('User', '用户'), (run) => run.user.id],
                [t('Steps', '步数'), (run) => count(run.steps), 'number'],
                [t('Cost', '费用'), (run) => money(run.usage.cost), 'number'],
                [t('Took', '耗时'), timeTaken, 'number'],
                [t('Started', '开始时间'), (run) => time(run.createdAt)],
              ]}
            />
            <div className="row">
              {cursors.length > 0 && (
                <button onClick={() => setCursors(cursors.slice(0, -1))}>{t('Newer', '较新')}</button>
              )}
              {rows.length === PAGE && (
                <button onClick={() => setCursors([...cursors, rows.at(-1)!.id])}>{t('Older', '较早')}</button>
              )}
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}
