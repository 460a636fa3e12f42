import type { Arm, Comparison } from '../../src/plugins/evals/canary.ts';
import type { Count } from '../../src/plugins/evals/statistics.ts';
import { client, useApi } from '../api.ts';
import { Card, Loaded, Problem } from '../parts/basics.tsx';
import { count, duration, money, percent, t } from '../words.ts';
import { type Measure, SideBySide } from './side-by-side.tsx';

const SIGNS = {
  failures: t('Failures', '失败'),
  toolErrors: t('Tool errors', '工具错误'),
  badFeedback: t('Bad feedback', '差评'),
};

const share = ({ bad, of }: Count): string => (of > 0 ? `${percent(bad / of)} (${count(bad)} / ${count(of)})` : '–');
const latency = (of: 'p50' | 'p95') => (arm: Arm) => (arm.runs > 0 ? duration(arm.latencyMs[of]) : '–');

const MEASURES: Measure<Arm>[] = [
  [t('Runs', '运行数'), (arm) => count(arm.runs)],
  ...Object.entries(SIGNS).map(([sign, title]): Measure<Arm> => [
    title,
    (arm) => share(arm[sign as keyof typeof SIGNS]),
  ]),
  [t('Mean score', '平均评分'), ({ meanScore }) => (meanScore === undefined ? '–' : percent(meanScore))],
  [t('Median latency', '延迟中位数'), latency('p50')],
  [t('Latency, p95', 'P95 延迟'), latency('p95')],
  [t('Cost of a run', '单次运行费用'), (arm) => money(arm.meanCost)],
];

function Verdict({ worseOn }: Comparison) {
  const signs = worseOn.map((sign) => SIGNS[sign].toLowerCase());
  return signs.length > 0 ? (
    <Problem
      error={{
        message: t(`The canary is clearly worse on ${signs.join(' and ')}.`, `灰度版本明显更差：${signs.join('、')}。`),
      }}
    />
  ) : (
    <p className="quiet">{t('So far, the canary is not clearly worse.', '目前没有证据表明灰度版本更差。')}</p>
  );
}

export const Canary = ({ prompt }: { prompt: string }) => (
  <Card title={t(`The canary of “${prompt}”`, `“${prompt}”的灰度对比`)}>
    <Loaded from={useApi(client.compare, [prompt], 30_000)}>
      {(comparison) => {
        const { stable, canary } = comparison;
        return (
          <>
            <Verdict {...comparison} />
            <SideBySide
              measures={MEASURES}
              sides={[
                [t(`Stable, version ${stable.version}`, `稳定版本 ${stable.version}`), stable],
                [t(`Canary, version ${canary.version}`, `灰度版本 ${canary.version}`), canary],
              ]}
            />
            <small className="quiet">
              {t('Shares are of sessions since the canary was published.', '比例按灰度发布以来的会话计算。')}
            </small>
          </>
        );
      }}
    </Loaded>
  </Card>
);
