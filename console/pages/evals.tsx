import { useState } from 'react';
import type { EvalReport } from '../../src/evals/report.ts';
import { at, useApi } from '../api.ts';
import { Card, Loaded, Table } from '../parts/basics.tsx';
import { money, percent, t, time } from '../words.ts';

const Cases = ({ id }: { id: string }) => (
  <Loaded from={useApi<EvalReport>(at`v1/evals/${id}`)}>
    {({ name, cases }) => (
      <Card title={name}>
        <Table
          rows={cases}
          empty={t('No cases.', '没有用例。')}
          columns={[
            [t('Case', '用例'), (each) => each.name, 'wraps'],
            [
              t('Passed', '通过'),
              ({ trials }) => `${trials.filter((trial) => trial.passed).length} / ${trials.length}`,
              'number',
            ],
            [
              t('Faults', '问题'),
              ({ trials }) => [...new Set(trials.flatMap((trial) => trial.faults))].join(' '),
              'wraps',
            ],
          ]}
        />
      </Card>
    )}
  </Loaded>
);

export function EvalsPage() {
  const [chosen, choose] = useState<string>();
  return (
    <Loaded from={useApi<Omit<EvalReport, 'cases'>[]>('v1/evals')}>
      {(reports) => {
        const shown = chosen ?? reports[0]?.id;
        return (
          <>
            <Table
              rows={reports}
              empty={t('No eval has been saved. Run “longrein eval”.', '尚无评测结果。请运行“longrein eval”。')}
              columns={[
                [
                  t('Eval', '评测'),
                  ({ id, name }) => (
                    <button aria-pressed={id === shown} onClick={() => choose(id)}>
                      {name}
                    </button>
                  ),
                ],
                [t('Passed', '通过率'), (report) => percent(report.passRate), 'number'],
                [t('95% interval', '95% 置信区间'), (report) => report.interval.map(percent).join(' – '), 'number'],
                [t('All repeats pass', '全部重复均通过'), (report) => percent(report.passK.at(-1) ?? 0), 'number'],
                [t('Cost', '费用'), (report) => money(report.cost), 'number'],
                [t('Time', '时间'), (report) => time(report.createdAt), 'number'],
              ]}
            />
            {shown && <Cases id={shown} />}
          </>
        );
      }}
    </Loaded>
  );
}
