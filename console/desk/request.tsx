import { Suspense, useState } from 'react';
import { useHotkeys } from 'react-hotkeys-hook';
import { Link, useLocation } from 'wouter';
import type { Request } from '../../src/app/console/desk/case.ts';
import type { Decision, Run } from '../../src/client/index.ts';
import { ApiError, at, client } from '../api.ts';
import { Area, Badge, Field } from '../parts/basics.tsx';
import { SchemaFields } from '../parts/schema-form.tsx';
import { useAct } from '../shell/actions.tsx';
import { useDraft } from '../shell/drafts.ts';
import { useCan, useMe } from '../shell/me.ts';
import { jsonOrText, t, time } from '../words.ts';
import { Facts, Standing, Values } from './facts.tsx';
import { readCase } from './live.ts';
import { labelOf, nameOf, OUTCOMES, subjectOf, type Verb, verdictOf } from './words.ts';
import './desk.css';

/** Keys do nothing behind an open dialog. */
export const OUTSIDE_DIALOGS = { ignoreEventWhen: () => document.querySelector('.dialog') !== null };

const KEYS: Partial<Record<Verb, string>> = { approve: 'a', deny: 'd' };

/** `edit.of` is the arguments that were edited, so that an edit never hides a colleague's later one. */
type Draft = { note?: string; result?: string; answer?: unknown; edit?: { of: string; args: unknown } };

type Props = { request: Request; isFork: boolean; hasKeys?: boolean; onDecided: (run: Run) => unknown };

/** Says how the decision turned out. A call that failed is a failure, though the decision was taken. */
async function outcomeOf(id: string): Promise<string> {
  const { wait, failure } = (await readCase({ wait: id })).request!;
  if (!wait.closed) return t('Your approval is noted. It needs another.', '已记录你的批准，还需其他人批准。');
  const status = wait.outcome?.status;
  const said = [`${verdictOf(wait)}${t('.', '。')}`, status && OUTCOMES[status], failure].filter(Boolean).join(' ');
  if (status === 'failed' || status === 'unknown') throw new Error(said);
  return said;
}

/** One wait as a form. It shows the version that was first seen until the person asks for a later one. */
function SeenRequest({ request, isFork, hasKeys = false, onDecided }: Props) {
  const [{ wait, allowed, schema }, setSeen] = useState(request);
  const [draft, setDraft] = useDraft<Draft>(`wait ${wait.id}`, {});
  const { act, isBusy } = useAct();
  const [can, me] = [useCan(), useMe()];

  const [[here], runPage] = [useLocation(), at`/runs/${wait.runId}`];
  const isClosed = request.wait.actions.length === 0;
  const isStale = !isClosed && request.wait.version !== wait.version;
  const isEditable = wait.kind === 'approval' && !wait.confirm && allowed.includes('approve');
  const original = JSON.stringify(wait.args);
  const typed = draft.edit && draft.edit.of === original ? draft.edit.args : wait.args;
  const args = isClosed ? (request.editedTo ?? request.wait.args) : typed;
  const isEdited = JSON.stringify(args) !== original;
  const hasApproved = request.wait.approvals?.some(({ by }) => nameOf(by) === me.id) && !isEdited;
  const question = wait.kind === 'input' ? wait.schema : undefined;
  const needsText = allowed.includes('resolve') && wait.kind !== 'input';
  const result = wait.kind === 'input' ? (draft.answer ?? {}) : jsonOrText(draft.result ?? '');
  const inForm = Object.keys((schema as { properties?: object } | undefined)?.properties ?? {});
  const unlisted = Object.entries(wait.args ?? {}).filter(([name]) => !inForm.includes(name));

  const isOpenTo = (verb: Verb): boolean =>
    allowed.includes(verb) &&
    !(isClosed || isStale || isBusy) &&
    !(verb === 'approve' && hasApproved) &&
    !(verb === 'resolve' && needsText && !draft.result?.trim());

  async function send(action: Verb): Promise<string> {
    const decision = {
      action,
      version: wait.version,
      note: draft.note?.trim() || undefined,
      ...(action === 'approve' && isEdited && { args }),
      ...(action === 'resolve' && { result }),
    };
    const run = await client.decide(wait.id, decision as Decision).catch(async (error: unknown) => {
      if (!(error instanceof ApiError && error.code === 'wait_closed')) throw error;
      const first = verdictOf(await client.waits.get(wait.id));
      throw new Error(t(`${first} already. Your decision changed nothing.`, `${first}，你的决定未生效。`));
    });
    await onDecided(run);
    return outcomeOf(wait.id);
  }

  function decide(verb: Verb): void {
    if (!isOpenTo(verb)) return;
    const [about, label] = [subjectOf(wait), labelOf(wait, verb)];
    const detail = (
      <>
        {isFork && (
          <p className="doubted">
            {t('This is a fork. It changes nothing for the customer.', '这是分叉，不会影响客户。')}
          </p>
        )}
        {verb === 'approve' && isEdited && (
          <p className="doubted">{t('You have edited the request.', '你已修改此请求。')}</p>
        )}
        <Values of={verb === 'resolve' ? result : verb === 'approve' ? args : wait.args} />
      </>
    );
    void act({
      about,
      confirm: { title: `${label} · ${about}`, detail, yes: t('Confirm', '确认') },
      work: () => send(verb),
      done: (said) => `${about}: ${said}`,
    });
  }

  useHotkeys('a', () => decide('approve'), { ...OUTSIDE_DIALOGS, enabled: hasKeys });
  useHotkeys('d', () => decide('deny'), { ...OUTSIDE_DIALOGS, enabled: hasKeys });

  return (
    <article className="card wait" aria-label={subjectOf(wait)}>
      <header className="row">
        <Badge word={'confirm' in wait && wait.confirm ? 'confirmation' : wait.kind} />
        {isFork && <Badge word="fork" />}
        <strong className="grow">{wait.tool}</strong>
        {can('runs:read') && here !== runPage && <Link href={runPage}>{t('Open the run', '查看运行')}</Link>}
      </header>
      <small className="quiet">
        {wait.user.id} · {time(wait.createdAt)}
      </small>
      <Facts wait={wait} />
      {isEditable && schema ? (
        <>
          <SchemaFields
            schema={schema}
            value={args}
            readOnly={isClosed}
            onChange={(edited) => setDraft({ ...draft, edit: { of: original, args: edited } })}
          />
          <Values of={Object.fromEntries(unlisted)} />
        </>
      ) : (
        <Values of={wait.args} />
      )}
      {question && (
        <SchemaFields
          schema={question}
          value={result}
          readOnly={isClosed || !allowed.includes('resolve')}
          onChange={(answer) => setDraft({ ...draft, answer })}
        />
      )}
      {needsText && (
        <Area
          label={t('Result', '结果')}
          placeholder={t('What happened, in words or as JSON', '实际情况（文字或 JSON）')}
          value={draft.result ?? ''}
          onChange={(event) => setDraft({ ...draft, result: event.target.value })}
        />
      )}
      {(allowed.length > 0 || draft.note) && (
        <div className="row">
          <Field
            label={t('Note', '备注')}
            value={draft.note ?? ''}
            onChange={(event) => setDraft({ ...draft, note: event.target.value })}
          />
        </div>
      )}
      <div className="row">
        {allowed.map((verb, index) => (
          <button
            key={verb}
            className={index === 0 ? 'primary' : undefined}
            aria-disabled={!isOpenTo(verb)}
            aria-keyshortcuts={hasKeys ? KEYS[verb] : undefined}
            onClick={({ detail }) => detail < 2 && decide(verb)}
          >
            {labelOf(wait, verb)}
          </button>
        ))}
      </div>
      {!isClosed && allowed.length < wait.actions.length && (
        <p className="quiet">
          {'confirm' in wait && wait.confirm === 'user'
            ? t('Only the customer can confirm this.', '只有客户本人可以确认。')
            : 'by' in wait && wait.by && !can(wait.by)
              ? t(
                  `This is for a colleague with the permission “${wait.by}”.`,
                  `此事项须由具有“${wait.by}”权限的同事决定。`,
                )
              : t('This is for a colleague to decide.', '此事项须由其他同事决定。')}
        </p>
      )}
      {isStale && (
        <div className="problem" role="alert">
          <p>{t('The customer has written, or the request was edited.', '客户发来了新消息，或请求已被修改。')}</p>
          <button onClick={() => setSeen(request)}>{t('Show the change', '查看变更')}</button>
        </div>
      )}
      <Standing request={request} />
    </article>
  );
}

export const RequestForm = (props: Props) => (
  <Suspense>
    <SeenRequest {...props} />
  </Suspense>
);
