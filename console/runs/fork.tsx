import { useLocation } from 'wouter';
import type { Run } from '../../src/kernel/runtime/run.ts';
import { at, client } from '../api.ts';
import { Area, Field, Form } from '../parts/basics.tsx';
import { useDraft } from '../shell/drafts.ts';
import { jsonOrText, t } from '../words.ts';
import type { Span } from './spans.ts';

/** Takes a step again or, from a call with another result, goes on after it. */
export function ForkFromHere({ run, span: { step, callKey } }: { run: Run; span: Span & { step: number } }) {
  const [, navigate] = useLocation();

  const [draft, setDraft] = useDraft(`fork/${run.id}/${step}/${callKey}`, { result: '', instructions: '', model: '' });
  const bound = (name: keyof typeof draft) => ({
    value: draft[name],
    onChange: (event: { target: { value: string } }) => setDraft({ ...draft, [name]: event.target.value }),
  });

  async function fork(): Promise<void> {
    const { instructions, result } = draft;
    const results = callKey && result ? { [callKey]: run.agent ? result : jsonOrText(result) } : undefined;
    const from = run.agent ? step + Number(Boolean(callKey)) : results ? undefined : callKey;
    const changes = {
      at: from,
      results,
      instructions: instructions || undefined,
      model: draft.model.trim() || undefined,
    };
    navigate(at`/runs/${(await client.fork(run.id, changes)).id}`);
  }

  return (
    <details>
      <summary>{t('Fork from here, with no real write', '从这里分叉（不会真实写入）')}</summary>
      <Form submit={t('Fork', '分叉')} onSubmit={fork}>
        {callKey && <Area label={t('Another result', '其他结果')} {...bound('result')} />}
        <Area
          label={t("Other instructions, in place of the agent's prompt", '其他指令（替换智能体的提示词）')}
          {...bound('instructions')}
        />
        <Field label={t('Another model', '其他模型')} {...bound('model')} />
      </Form>
    </details>
  );
}
