import type { ReactNode } from 'react';
import type { CaseResult, EvalReport, Trial } from '../../src/plugins/evals/report.ts';
import { mean } from '../../src/plugins/evals/statistics.ts';
import { Badge, Card, type Column, Figures, Table } from '../parts/basics.tsx';
import { useFilters } from '../shell/address.ts';
import { duration, money, percent, t, time } from '../words.ts';
import { Case } from './case.tsx';
import { type Measure, SideBySide } from './side-by-side.tsx';

type Row = { own?: CaseResult; other?: CaseResult };

const passes = ({ trials }: CaseResult): number => trials.filter((trial) => trial.passed).length;
const rateOf = (result: CaseResult): number => passes(result) / result.trials.length;
const tally = (result?: CaseResult): string => (result ? `${passes(result)} / ${result.trials.length}` : '–');

const meanOf = (of: (trial: Trial) => number | undefined, show: (value: number) => string) => (report: EvalReport) => {
  const value = mean(report.cases.flatMap(({ trials }) => trials.flatMap((trial) => of(trial) ?? [])));
  return value === undefined ? '–' : show(value);
};

const MEASURES: Measure<EvalReport>[] = [
  [t('Passed', '通过率'), (report) => percent(report.passRate)],
  [t('95% interval', '95% 置信区间'), (report) => report.interval.map(percent).join(' – ')],
  [t('All repeats pass', '全部重复均通过'), ({ passK, repeats }) => `${percent(passK.at(-1) ?? 0)} (pass^${repeats})`],
  [t("Judge's score, model-labelled", '评审得分（模型标注）'), meanOf((trial) => trial.judged?.score, percent)],
  [
    t('Mean steps', '平均步数'),
    meanOf(
      (trial) => trial.steps,
      (steps) => steps.toFixed(1),
    ),
  ],
  [t('Mean time', '平均耗时'), meanOf((trial) => trial.tookMs, duration)],
  [t('Cost', '费用'), (report) => money(report.cost)],
];

const gainOf = ({ own, other }: Row): number => (own && other ? rateOf(own) - rateOf(other) : 0);

/** Cases are paired by name. Those that got worse come first, then those that fail. */
function rowsOf(report: EvalReport, against?: EvalReport): Row[] {
  const others = Map.groupBy(against?.cases ?? [], ({ name }) => name);
  const rows: Row[] = report.cases.map((own) => ({ own, other: others.get(own.name)?.shift() }));
  const sorted = rows.toSorted(
    (a, b) => Math.min(0, gainOf(a)) - Math.min(0, gainOf(b)) || rateOf(a.own!) - rateOf(b.own!),
  );
  return [...sorted, ...[...others.values()].flat().map((other) => ({ other }))];
}

const faultsOf = ({ erased, trials }: CaseResult): string =>
  erased
    ? t('Erased with its user or session.', '已随用户或会话删除。')
    : [...new Set(trials.flatMap((trial) => trial.faults))].join(' ');

const COMPARED: Column<Row>[] = [
  [t('Against', '对比'), ({ other }) => tally(other), 'number'],
  [t('Change', '变化'), (row) => gainOf(row) !== 0 && <Badge word={gainOf(row) > 0 ? 'better' : 'worse'} />],
];

const titleOf = ({ name, createdAt }: EvalReport): string => `${name} · ${time(createdAt)}`;

export function Report({ report, against }: { report: EvalReport; against?: EvalReport }) {
  const [filters, setFilters] = useFilters({ case: '' });
  const rows = rowsOf(report, against);
  // By its place in its report, since two cases may share a name.
  const idOf = ({ own, other }: Row) =>
    own ? `${report.cases.indexOf(own) + 1}` : `-${against!.cases.indexOf(other!) + 1}`;
  const open = rows.find((row) => idOf(row) === filters.case) ?? rows[0];
  const choice = (row: Row) => (
    <button aria-pressed={row === open} onClick={() => setFilters({ case: idOf(row) })}>
      {(row.own ?? row.other)?.name}
    </button>
  );
  return (
    <>
      {against ? (
        <Card title={t('Figures', '指标')}>
          <SideBySide measures={MEASURES} sides={[report, against].map((each) => [titleOf(each), each])} />
        </Card>
      ) : (
        <Figures
          of={MEASURES.map(([title, of]): [string, ReactNode] => [title, of(report)]).filter(
            ([, value]) => value !== '–',
          )}
        />
      )}
      <Card title={t('Cases', '用例')}>
        <Table
          rows={rows}
          className="short stacks"
          empty=""
          columns={[
            [t('Case', '用例'), choice, 'wraps'],
            [t('Passed', '通过'), ({ own }) => tally(own), 'number'],
            ...(against ? COMPARED : []),
            [t('Faults', '问题'), ({ own }) => own && faultsOf(own), 'wraps half'],
          ]}
        />
      </Card>
      {open && (
        <Case
          sides={
            against
              ? [
                  [titleOf(report), open.own],
                  [titleOf(against), open.other],
                ]
              : [[titleOf(report), open.own]]
          }
        />
      )}
    </>
  );
}
