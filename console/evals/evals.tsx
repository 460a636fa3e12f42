import type { EvalReport } from '../../src/plugins/evals/report.ts';
import { client, useApi } from '../api.ts';
import { Loaded, Problem, Table } from '../parts/basics.tsx';
import { More, usePages } from '../parts/pages.tsx';
import { useFilters } from '../shell/address.ts';
import { useCan } from '../shell/me.ts';
import { money, percent, t, time } from '../words.ts';
import { Canary } from './canary.tsx';
import { Report } from './report.tsx';

type Summary = Omit<EvalReport, 'cases'>;

const PAGE = 50;

const useReport = (id?: string) => useApi(client.evals.get, id ? [id] : null);

async function pageOf(before?: string) {
  const rows = await client.evals.list({ before });
  return { rows, next: rows[PAGE - 1]?.id };
}

export function EvalsPage() {
  const reports = usePages<Summary>(['evals'], pageOf);
  const [filters, setFilters] = useFilters({ report: '', against: '' });
  const shown = filters.report || reports.data?.[0]?.id;
  const other = filters.against === shown ? '' : filters.against;
  const [report, against] = [useReport(shown), useReport(other)];
  const tried = useApi(client.prompts.list, useCan()('prompts:read') ? [] : null).data?.filter(
    (prompt) => prompt.canary,
  );
  return (
    <>
      <Loaded from={reports}>
        {(all) => (
          <Table
            rows={all}
            className="short stacks"
            empty={t(
              'No eval has been saved. Run “longrein eval FILE --save”.',
              '尚无评测结果。请运行“longrein eval FILE --save”。',
            )}
            columns={[
              [
                t('Eval', '评测'),
                ({ id, name }) => (
                  <button aria-pressed={id === shown} onClick={() => setFilters({ report: id })}>
                    {name}
                  </button>
                ),
              ],
              [t('Passed', '通过率'), (each) => percent(each.passRate), 'number'],
              [t('Cost', '费用'), (each) => money(each.cost), 'number'],
              [t('Time', '时间'), (each) => time(each.createdAt), 'number'],
              [
                t('Actions', '操作'),
                ({ id }) =>
                  id !== shown && (
                    <button
                      aria-pressed={id === other}
                      onClick={() => setFilters({ report: shown, against: id === other ? '' : id })}
                    >
                      {t('Compare', '对比')}
                    </button>
                  ),
                'number',
              ],
            ]}
          />
        )}
      </Loaded>
      <More of={reports} />
      <Problem error={against.error} />
      {shown && <Loaded from={report}>{(found) => <Report report={found} against={against.data} />}</Loaded>}
      {tried?.map(({ name }) => (
        <Canary key={name} prompt={name} />
      ))}
    </>
  );
}
