import { useEffect, useMemo, useState } from 'react';
import { Link } from 'wouter';
import { hasEnded, type Run } from '../../src/kernel/runtime/run.ts';
import { at, client, useApi } from '../api.ts';
import { Artifacts } from '../parts/artifacts.tsx';
import { Action, Badge, Card, Empty, Figures, Loaded, Problem } from '../parts/basics.tsx';
import { Prose } from '../parts/prose.tsx';
import { WaitCard } from '../parts/wait.tsx';
import { asText, count, money, t, time } from '../words.ts';
import { TokenCurve, Waterfall } from './charts.tsx';
import { timeTaken } from './list.tsx';
import { Review } from './review.tsx';
import { spansOf } from './spans.ts';
import { Step } from './step.tsx';

const LIVE_MS = 1000;

function Steps({ run }: { run: Run }) {
  const { data, error, mutate } = useApi(client.runs.journal, [run.id], hasEnded(run.status) ? 0 : LIVE_MS);
  // The last events may have come after the last look.
  useEffect(() => void mutate(), [mutate, run.status]);
  const spans = useMemo(() => spansOf(data ?? []), [data]);
  const [picked, pick] = useState<number>();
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
        <div className="columns">
          <div>
            <Card title={t('Waterfall', '瀑布图')}>
              {spans.length > 0 ? (
                <Waterfall spans={spans} chosen={chosen} choose={pick} />
              ) : (
                <Empty>{t('No steps.', '暂无步骤。')}</Empty>
              )}
            </Card>
            <TokenCurve events={events} />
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
  const control = (how: 'cancel' | 'resume') => () => client[how](id).then(() => found.mutate());
  return (
    <Loaded from={found}>
      {(run) => (
        <>
          <header className="row">
            <h1 className="clip">{asText(run.input).slice(0, 200) || run.id}</h1>
            <span className="grow">
              <Badge word={run.status} />
            </span>
            {!hasEnded(run.status) && <Action work={control('cancel')}>{t('Cancel the run', '取消运行')}</Action>}
            {(run.status === 'failed' || run.status === 'stopped') && (
              <Action work={control('resume')}>{t('Resume', '恢复')}</Action>
            )}
          </header>
          <p className="quiet">
            {time(run.createdAt)} · <code>{run.id}</code> · {t('trace', '链路')} <code>{run.traceId}</code>{' '}
            {run.parentRunId && <Link href={at`/runs/${run.parentRunId}`}>{t('Parent run', '父运行')}</Link>}
          </p>
          <Problem error={run.error} />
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
