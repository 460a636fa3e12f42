import { useLocation } from 'wouter';
import type { Run } from '../../src/kernel/runtime/run.ts';
import { at, client } from '../api.ts';
import { Area, Field, Form } from '../parts/basics.tsx';
import { jsonOrText, t } from '../words.ts';
import type { Span } from './spans.ts';

/** Takes a step again or, from a call with another result, goes on after it. */
export function ForkFromHere({ run, span: { step, callKey } }: { run: Run; span: Span & { step: number } }) {
  const [, navigate] = useLocation();

  async function fork({ instructions, model, result }: Record<string, string>): Promise<void> {
    const results = callKey && result ? { [callKey]: run.agent ? result : jsonOrText(result) } : undefined;
    const from = run.agent ? step + Number(Boolean(callKey)) : results ? undefined : callKey;
    const changes = { at: from, results, instructions: instructions || undefined, model: model || undefined };
    navigate(at`/runs/${(await client.fork(run.id, changes)).id}`);
  }

  return (
    <details>
      <summary>{t('Fork from here, with no real write', '从这里分叉（不会真实写入）')}</summary>
      <Form submit={t('Fork', '分叉')} onSubmit={fork}>
        {callKey && <Area label={t('Another result', '其他结果')} name="result" />}
        <Area label={t('Other instructions', '其他指令')} name="instructions" />
        <Field label={t('Another model', '其他模型')} name="model" />
      </Form>
    </details>
  );
}
