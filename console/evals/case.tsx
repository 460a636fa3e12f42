import type { CaseResult, Trial } from '../../src/plugins/evals/report.ts';
import { Card, Text } from '../parts/basics.tsx';
import { asText, t } from '../words.ts';

type Side = [title: string, result: CaseResult | undefined];

/** Trials that went alike are shown once. */
const outcomesOf = (trials: Trial[]): Trial[][] => [
  ...Map.groupBy(trials, ({ text, calls, faults }) => JSON.stringify([text, calls, faults])).values(),
];

function Answers({ result }: { result?: CaseResult }) {
  if (!result) return <p className="quiet">{t('This report has no such case.', '此报告中没有该用例。')}</p>;
  if (result.erased) return <p className="quiet">{t('Erased with its user or session.', '已随用户或会话删除。')}</p>;
  return outcomesOf(result.trials).map((alike) => {
    const [{ key, text, calls = [], faults }, all] = [alike[0]!, result.trials.length];
    return (
      <div key={key}>
        {all > 1 && (
          <p className="quiet">{t(`In ${alike.length} of ${all} trials`, `${all} 次中的 ${alike.length} 次`)}</p>
        )}
        <Text label={t('Answer', '回答')}>{text || '–'}</Text>
        <Text label={t('Calls', '调用')}>
          {calls.map(({ tool, args }) => `${tool} ${JSON.stringify(args)}`).join('\n') || '–'}
        </Text>
        {faults.length > 0 && <Text label={t('Faults', '问题')}>{faults.join('\n')}</Text>}
      </div>
    );
  });
}

/** A case's input, and what each report made of it. */
export function Case({ sides }: { sides: Side[] }) {
  const { name, inputs = [] } = sides.map(([, result]) => result).find(Boolean)!;
  return (
    <Card title={name}>
      {inputs.length > 0 && <Text label={t('Input', '输入')}>{inputs.map(asText).join('\n\n')}</Text>}
      <div className="columns">
        {sides.map(([title, result], index) => (
          <div key={index} role="group" aria-label={title}>
            <h3>{title}</h3>
            <Answers result={result} />
          </div>
        ))}
      </div>
    </Card>
  );
}
