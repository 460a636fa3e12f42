import { useEffect, useMemo, useState } from 'react';
import { Link } from 'wouter';
import { isDryRun } from '../../src/kernel/runtime/dry-runs.ts';
import { hasEnded, type Run } from '../../src/kernel/runtime/run.ts';
import { at, client, useApi } from '../api.ts';
import { Artifacts } from '../parts/artifacts.tsx';
import { Action, Badge, Card, Empty, Figures, Loaded, Problem } from '../parts/basics.tsx';
import { Prose } from '../parts/prose.tsx';
import { WaitCard } from '../parts/wait.tsx';
import { useFilters } from '../shell/address.ts';
import { useCan, useMe } from '../shell/me.ts';
import { asText, count, money, t, term, time } from '../words.ts';
import { sessionOf, timeTaken, titleOf } from './list.tsx';
import { Resume } from './resume.tsx';
import { Review } from './review.tsx';
import { spansOf } from './spans.ts';
import { Step } from './step.tsx';
import { Tokens } from './tokens.tsx';
import { Waterfall } from './waterfall.tsx';

const LIVE_MS = 1000;

function Steps({ run }: { run: Run }) {
  const { data, error, mutate } = useApi(client.runs.journal, [run.id], hasEnded(run.status) ? 0 : LIVE_MS);
  // The last events may have come after the last look.
  const [endedAtFirst] = useState(run.endedAt);
  useEffect(() => void (run.endedAt !== endedAtFirst && mutate()), [mutate, run.endedAt, endedAtFirst]);
  const spans = useMemo(() => spansOf(data ?? []), [data]);
  const [{ row }, setFilters] = useFilters({ row: '' });
  const picked = row && spans[Number(row)] ? Number(row) : undefined;
  const pick = (index: number) => setFilters({ row: String(index) }, { replace: true });
  const chosen =
    picked ??
    (run.error
      ? Math.max(
          0,
          spans.findLastIndex((span) => span.isBad),
        )
      : 0);
  return (
    <Loaded from={{ data, error }}>
      {(events) => (
        <div className="columns steps">
          <div>
            <Card title={t('Waterfall', '瀑布图')}>
              {spans.length > 0 ? (
                <Waterfall spans={spans} chosen={chosen} choose={pick} />
              ) : (
                <Empty>{t('No steps.', '暂无步骤。')}</Empty>
              )}
            </Card>
            <Tokens events={events} />
            {(run.text || run.output !== undefined || run.artifacts.length > 0) && (
              <Card title={t('Result', '结果')}>
                {run.output === undefined ? <Prose text={run.text} /> : <pre>{asText(run.output)}</pre>}
                <Artifacts of={run.artifacts} />
              </Card>
            )}
            {hasEnded(run.status) && <Review run={run} />}
          </div>
          {spans[chosen] && <Step key={chosen} run={run} span={spans[chosen]} />}
        </div>
      )}
    </Loaded>
  );
}

export function RunPage({ id }: { id: string }) {
  const found = useApi(client.runs.get, [id], LIVE_MS);
  const [me, can] = [useMe(), useCan()];
  const mayControl = found.data?.user.id === me.id || can('runs:manage');
  return (
    <Loaded from={found}>
      {(run) => (
        <>
          <header className="row">
            <h1 className="clip">{titleOf(run)}</h1>
            <span className="grow">
              <Badge word={run.status} />
            </span>
            {mayControl && !hasEnded(run.status) && (
              <Action
                about={titleOf(run)}
                confirm={{
                  title: t('Cancel this run for good?', '确定取消此运行？'),
                  detail: <p>{titleOf(run)}</p>,
                  yes: t('Cancel the run', '取消运行'),
                }}
                work={() => client.cancel(id).finally(() => found.mutate())}
                done={({ status }) =>
                  t(`The run has ended. Its status: ${term(status)}.`, `运行已结束，状态：${term(status)}。`)
                }
              >
                {t('Cancel the run', '取消运行')}
              </Action>
            )}
          </header>
          <p className="quiet">
            {time(run.createdAt)} · <code>{run.id}</code> · {t('trace', '链路')} <code>{run.traceId}</code>
          </p>
          <div className="row">
            <Link href={sessionOf(run)}>{t('All runs of this session', '此会话的全部运行')}</Link>
            {run.parentRunId && <Link href={at`/runs/${run.parentRunId}`}>{t('Parent run', '父运行')}</Link>}
          </div>
          {isDryRun(run) && (
            <p className="good waiting">
              {t(
                'This is a fork or an eval. It is left out of the lists and the totals.',
                '这是分叉或评测，不计入列表和统计。',
              )}
            </p>
          )}
          <Problem error={run.error} />
          {mayControl && (run.status === 'failed' || run.status === 'stopped') && (
            <Resume run={run} onChange={() => found.mutate()} />
          )}
          <Figures
            of={[
              [
                run.agent ? t('Agent', '智能体') : t('Workflow', '工作流'),
                [run.agent ?? run.workflow, run.stage].filter(Boolean).join(' · '),
              ],
              [t('User', '用户'), run.user.id],
              [t('Steps', '步数'), count(run.steps)],
              [t('Tokens', '词元'), count(run.usage.inputTokens + run.usage.outputTokens)],
              [t('Cost', '费用'), money(run.usage.cost)],
              [t('Took', '耗时'), timeTaken(run)],
            ]}
          />
          {run.waits.map((wait) => (
            <WaitCard key={wait.id} wait={wait} onDecided={() => found.mutate()} />
          ))}
          <Steps run={run} />
        </>
      )}
    </Loaded>
  );
}
