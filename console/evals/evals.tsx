import { useState } from 'react';
import type { EvalReport } from '../../src/plugins/evals/report.ts';
import { client, useApi } from '../api.ts';
import { Loaded, Problem, Table } from '../parts/basics.tsx';
import { money, percent, t, time } from '../words.ts';
import { Canary } from './canary.tsx';
import { Report } from './report.tsx';

const useReport = (id?: string) => useApi(client.evals.get, id ? [id] : null);

function Reports({ all }: { all: Omit<EvalReport, 'cases'>[] }) {
  const [shown, show] = useState(all[0]?.id);
  const [other, setOther] = useState<string>();
  const [report, against] = [useReport(shown), useReport(other === shown ? undefined : other)];
  return (
    <>
      <Table
        rows={all}
        className="short"
        empty={t(
          'No eval has been saved. Run “longrein eval FILE --save”.',
          '尚无评测结果。请运行“longrein eval FILE --save”。',
        )}
        columns={[
          [
            t('Eval', '评测'),
            ({ id, name }) => (
              <button aria-pressed={id === shown} onClick={() => show(id)}>
                {name}
              </button>
            ),
          ],
          [t('Passed', '通过率'), (each) => percent(each.passRate), 'number'],
          [t('Cost', '费用'), (each) => money(each.cost), 'number'],
          [t('Time', '时间'), (each) => time(each.createdAt), 'number'],
          [
            '',
            ({ id }) =>
              id !== shown && (
                <button aria-pressed={id === other} onClick={() => setOther(id === other ? undefined : id)}>
                  {t('Compare', '对比')}
                </button>
              ),
            'number',
          ],
        ]}
      />
      <Problem error={against.error} />
      {shown && <Loaded from={report}>{(found) => <Report report={found} against={against.data} />}</Loaded>}
    </>
  );
}

export function EvalsPage() {
  // Somebody who may not read prompts sees the reports alone.
  const tried = useApi(client.prompts.list, []).data?.filter((prompt) => prompt.canary);
  return (
    <>
      <Loaded from={useApi(client.evals.list, [])}>{(all) => <Reports all={all} />}</Loaded>
      {tried?.map(({ name }) => (
        <Canary key={name} prompt={name} />
      ))}
    </>
  );
}
