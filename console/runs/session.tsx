// One session's runs, each with what was asked and what came of it.
import { Link } from 'wouter';
import type { Run } from '../../src/kernel/runtime/run.ts';
import { at } from '../api.ts';
import { Badge, Empty, Figures, Loaded, Problem } from '../parts/basics.tsx';
import { More } from '../parts/pages.tsx';
import { Prose } from '../parts/prose.tsx';
import { useFilters } from '../shell/address.ts';
import { asText, count, money, t, time } from '../words.ts';
import { timeTaken, titleOf, useRuns } from './list.tsx';

const Turn = ({ run }: { run: Run }) => (
  <article className="card">
    <header className="row">
      <h2 className="clip grow">
        <Link href={at`/runs/${run.id}`}>{titleOf(run)}</Link>
      </h2>
      <Badge word={run.status} />
    </header>
    <small className="quiet">
      {[
        time(run.createdAt),
        run.agent ?? run.workflow,
        run.endedAt && timeTaken(run),
        run.usage.cost && money(run.usage.cost),
      ]
        .filter(Boolean)
        .join(' · ')}
    </small>
    {run.output === undefined ? <Prose text={run.text} /> : <pre>{asText(run.output)}</pre>}
    <Problem error={run.error} />
  </article>
);

export function SessionRuns() {
  const [filter] = useFilters({ user: '', session: '' });
  const runs = useRuns(filter);
  const sum = (of: (run: Run) => number): number => (runs.data ?? []).reduce((total, run) => total + of(run), 0);
  return (
    <div className="narrow">
      <h1 className="clip">
        {t('Session', '会话')} {filter.session}
      </h1>
      <Loaded from={runs}>
        {(rows) => (
          <>
            <Figures
              of={[
                [t('User', '用户'), filter.user],
                [runs.hasMore ? t('Latest runs', '最近的运行') : t('Runs', '运行数'), count(rows.length)],
                [t('Their tokens', '词元合计'), count(sum(({ usage }) => usage.inputTokens + usage.outputTokens))],
                [t('Their cost', '费用合计'), money(sum(({ usage }) => usage.cost ?? 0))],
              ]}
            />
            <More of={runs} />
            {rows.toReversed().map((run) => (
              <Turn key={run.id} run={run} />
            ))}
            {rows.length === 0 && <Empty>{t('This session has no runs.', '此会话没有运行。')}</Empty>}
          </>
        )}
      </Loaded>
    </div>
  );
}
