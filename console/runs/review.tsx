import { useState } from 'react';
import type { Run } from '../../src/kernel/runtime/run.ts';
import type { Replay } from '../../src/plugins/evals/replay.ts';
import { client, useApi } from '../api.ts';
import { Action, Card, Field, Problem, Text } from '../parts/basics.tsx';
import { useDraft } from '../shell/drafts.ts';
import { asText, percent, t } from '../words.ts';

function Replayed({ same, difference, unchecked }: Replay) {
  if (same) return <p className="good">{t("Today's code takes the same steps.", '当前代码的执行步骤相同。')}</p>;
  if (!difference)
    return (
      <Problem error={{ message: t('Not all could be checked.', '部分内容无法核对。'), hint: unchecked.join(' ') }} />
    );
  const { step, kind, message, recorded, replayed } = difference;
  return (
    <>
      <Problem error={{ message: t(`It differs at step ${step}.`, `第 ${step} 步出现差异。`), hint: message }} />
      {kind !== 'definitions' && recorded !== undefined && (
        <>
          <Text label={t('Recorded', '原记录')}>{asText(recorded)}</Text>
          <Text label={t('Replayed', '重放结果')}>{asText(replayed)}</Text>
        </>
      )}
    </>
  );
}

/** Rating and replaying a run that has ended. */
export function Review({ run }: { run: Run }) {
  const feedback = useApi(client.feedback.list, [run.id]);
  const [comment, setComment] = useDraft(`comment/${run.id}`, '');
  const [replay, setReplay] = useState<Replay>();
  const rate = (score: number) => async () => {
    await client.feedback.give(run.id, { score, comment: comment.trim() || undefined });
    setComment(undefined);
    await feedback.mutate();
  };
  return (
    <Card title={t('Review', '复盘')}>
      <div className="row wait">
        <Field label={t('Comment', '评语')} value={comment} onChange={(event) => setComment(event.target.value)} />
        <Action work={rate(1)}>{t('Good', '好评')}</Action>
        <Action work={rate(0)}>{t('Bad', '差评')}</Action>
        <Action needs="evals:run" work={async () => setReplay(await client.replay(run.id))}>
          {t('Replay', '重放')}
        </Action>
      </div>
      {feedback.data?.map(({ score, from, comment: said }, index) => (
        <p key={index}>
          <strong>
            {t('Rated', '评分')} {percent(score)}
          </strong>{' '}
          <span className="quiet">{from === 'user' ? t('by its user', '来自用户') : t('by staff', '来自员工')}</span>{' '}
          {said}
        </p>
      ))}
      {replay && <Replayed {...replay} />}
    </Card>
  );
}
