import { useState } from 'react';
import { Link } from 'wouter';
import type { Decision, Run, Wait } from '../../src/client/index.ts';
import { at, client, useAction } from '../api.ts';
import { asText, jsonOrText, t, time } from '../words.ts';
import { Area, Badge, Field, Problem } from './basics.tsx';

type Choice = Wait['actions'][number];

const LABELS: Record<Choice, string> = {
  approve: t('Approve', '批准'),
  deny: t('Deny', '拒绝'),
  retry: t('Try again', '重试'),
  resolve: t('Give this result', '提交结果'),
};
const OUTCOME_UNKNOWN: Record<Choice, string> = {
  ...LABELS,
  resolve: t('It happened', '已执行'),
  retry: t('It did not: run it again', '未执行，重新执行'),
  deny: t('It did not: leave it', '未执行，不再执行'),
};

/** One wait, with what a person needs in order to decide it. */
export function WaitCard({ wait, onDecided }: { wait: Wait; onDecided: (run: Run) => unknown }) {
  const shownArgs = asText(wait.kind === 'input' ? (wait.url ?? wait.schema) : wait.args);
  const [args, setArgs] = useState(shownArgs);
  const [result, setResult] = useState('');
  const [note, setNote] = useState('');
  const deciding = useAction();
  const isOutcomeUnknown = wait.kind === 'unknown-outcome';

  async function decide(action: Choice): Promise<void> {
    const decision = {
      action,
      version: wait.version,
      ...(note && { note }),
      ...(action === 'approve' && args !== shownArgs && { args: JSON.parse(args) as unknown }),
      ...(action === 'resolve' && { result: jsonOrText(result) }),
    };
    await onDecided(await client.decide(wait.id, decision as Decision));
  }

  return (
    <article className="card wait">
      <header className="row">
        <Badge word={wait.kind} /> <strong className="grow">{wait.tool}</strong>
        <span className="quiet">
          {wait.user.id} · {time(wait.createdAt)}
        </span>
        <Link href={at`/runs/${wait.runId}`}>{t('Open the run', '查看运行')}</Link>
      </header>
      <p>{wait.message}</p>
      {[wait.reason?.user, ...(wait.since ?? []).map(({ text }) => text)].map(
        (text, index) =>
          text && (
            <p key={index} className="quiet">
              {t('The user wrote:', '用户消息：')} {text}
            </p>
          ),
      )}
      {wait.count !== undefined && (
        <p className="quiet">
          {t('Approvals', '已批准')} {wait.approvals?.length}/{wait.count}
        </p>
      )}
      {isOutcomeUnknown && (
        <p className="quiet">
          {t('Look for this key in the other system:', '请在对方系统中查找此幂等键：')}{' '}
          <code>{wait.idempotencyKey}</code>
        </p>
      )}
      {'expiresAt' in wait && wait.expiresAt && (
        <p className="quiet">
          {t('Expires', '到期时间')} {time(wait.expiresAt)}
        </p>
      )}
      {wait.kind === 'approval' ? (
        <Area
          label={t('Arguments, which you may edit', '参数（可修改）')}
          value={args}
          onChange={(event) => setArgs(event.target.value)}
        />
      ) : (
        shownArgs && <pre>{shownArgs}</pre>
      )}
      {wait.actions.includes('resolve') && (
        <Area
          label={t('Result, as JSON or text', '结果（JSON 或文本）')}
          value={result}
          onChange={(event) => setResult(event.target.value)}
        />
      )}
      <div className="row">
        <Field label={t('Note', '备注')} value={note} onChange={(event) => setNote(event.target.value)} />
        {wait.actions.map((action, index) => (
          <button
            key={action}
            className={index === 0 ? 'primary' : undefined}
            disabled={deciding.isBusy || (action === 'resolve' && !result.trim())}
            onClick={() => deciding.run(() => decide(action))}
          >
            {(isOutcomeUnknown ? OUTCOME_UNKNOWN : LABELS)[action]}
          </button>
        ))}
      </div>
      <Problem error={deciding.error} />
    </article>
  );
}
