import { useState } from 'react';
import { useLocation } from 'wouter';
import type { Replay } from '../../src/evals/replay.ts';
import type { Run } from '../../src/runtime/run.ts';
import { at, send, useApi } from '../api.ts';
import { Action, Area, Card, Field, Form, Problem } from '../parts/basics.tsx';
import { percent, t } from '../words.ts';

/** Rating, replaying and forking a run that has ended. */
export function Review({ run }: { run: Run }) {
  const [, navigate] = useLocation();
  const path = at`v1/runs/${run.id}`;
  const feedback = useApi<{ score: number; comment?: string }[]>(`${path}/feedback`);
  const [replay, setReplay] = useState<Replay>();
  const rate = (score: number) => () => send(`${path}/feedback`, 'POST', { score }).then(() => feedback.mutate());

  async function fork({ step, instructions, model }: Record<string, string>): Promise<void> {
    const changes = { at: Number(step), instructions: instructions || undefined, model: model || undefined };
    navigate(at`/runs/${(await send<Run>(`${path}/fork`, 'POST', changes)).id}`);
  }

  return (
    <Card title={t('Review', '复盘')}>
      <div className="row">
        <Action work={rate(1)}>{t('Good', '好评')}</Action>
        <Action work={rate(0)}>{t('Bad', '差评')}</Action>
        <Action work={async () => setReplay(await send(`${path}/replay`, 'POST'))}>{t('Replay', '重放')}</Action>
      </div>
      {feedback.data?.map(({ score, comment }, index) => (
        <p key={index}>
          {t('Rated', '评分')} {percent(score)} {comment}
        </p>
      ))}
      {replay?.same && <p className="good">{t("Today's code takes the same steps.", '当前代码的执行步骤相同。')}</p>}
      <Problem error={replay?.difference} />
      {run.agent && run.steps > 0 && (
        <details>
          <summary>{t('Try a change, with no real write', '试验修改（不会真实写入）')}</summary>
          <Form submit={t('Fork', '分叉')} onSubmit={fork}>
            <Field
              label={t('From step', '起始步骤')}
              name="step"
              type="number"
              min={1}
              max={run.steps}
              defaultValue={1}
              required
            />
            <Field label={t('Another model', '其他模型')} name="model" />
            <Area label={t('Other instructions', '其他指令')} name="instructions" />
          </Form>
        </details>
      )}
    </Card>
  );
}
