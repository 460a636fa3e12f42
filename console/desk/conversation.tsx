import { Paperclip } from 'lucide-react';
import type { Case } from '../../src/app/console/desk/case.ts';
import type { SessionEvent } from '../../src/client/index.ts';
import { client } from '../api.ts';
import { Action, Problem } from '../parts/basics.tsx';
import { useFollowing } from '../parts/following.ts';
import { Prose } from '../parts/prose.tsx';
import { useAct } from '../shell/actions.tsx';
import { useDraft } from '../shell/drafts.ts';
import { useCan, useMe } from '../shell/me.ts';
import { t, time } from '../words.ts';
import { useTranscript } from './live.ts';

function Line({ event, customer }: { event: SessionEvent; customer: string }) {
  if (event.type === 'released') return <p className="aside">{t('Handed back to the agent', '已交还给智能体')}</p>;
  if (event.type === 'held')
    return (
      <p className="aside">
        {event.by
          ? t(`${event.by.id} took over`, `${event.by.id} 已接管`)
          : t('The agent asked for a person', '智能体请求人工接待')}
      </p>
    );
  if (!('text' in event)) return null;
  const from = event.type === 'message' || event.from === 'user' ? 'customer' : event.from;
  const files = event.type === 'message' ? (event.attachments?.length ?? 0) : 0;
  const names = {
    customer,
    agent: t('Agent', '智能体'),
    system: t('Notice', '系统通知'),
    staff: 'by' in event && event.by?.id,
  };
  return (
    <div className="line" data-from={from}>
      <small className="quiet">
        {names[from]} · {event.type === 'imported' ? t('imported', '导入的记录') : time(event.at)}
      </small>
      {from === 'agent' ? <Prose text={event.text} /> : <p>{event.text}</p>}
      {files > 0 && (
        <small className="quiet">
          <Paperclip /> {t(files === 1 ? '1 file' : `${files} files`, `${files} 个文件`)}
        </small>
      )}
    </div>
  );
}

type Props = { of: Case; onChanged: () => Promise<unknown> };

/** Taking over, replying and handing back. Each has its own place, whoever holds the conversation. */
function Handover({ of: { user: customer, session, hold }, seen, onChanged }: Props & { seen: string }) {
  const user = customer.id;
  const [text, setText] = useDraft(`reply ${JSON.stringify([user, session])}`, '');
  const { act, isBusy } = useAct();
  const isMine = hold?.by === useMe().id;
  const about = t(`The conversation with ${user}`, `与 ${user} 的对话`);
  const canSend = isMine && text.trim() !== '' && !isBusy;
  const send = () =>
    canSend &&
    void act({ about, work: () => client.sessions.say(session, { user, text }).then(() => setText(undefined)) });
  const holder = hold?.by
    ? t(`${hold.by} has this conversation.`, `${hold.by} 正在接待。`)
    : hold
      ? t('The customer is waiting for a person.', '客户正在等待人工接待。')
      : t('The agent has this conversation.', '智能体正在接待。');
  return (
    <div className="handover">
      <p className="quiet clip" aria-live="polite">
        {holder}
      </p>
      <textarea
        className="message"
        rows={2}
        aria-label={t('Reply', '回复')}
        placeholder={
          isMine
            ? t('Write to the customer. Ctrl+Enter sends.', '回复客户，按 Ctrl+Enter 发送。')
            : t('Take over to reply.', '接管后即可回复。')
        }
        value={text}
        readOnly={isBusy}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={({ key, ctrlKey, metaKey }) => key === 'Enter' && (ctrlKey || metaKey) && send()}
      />
      <div className="row">
        <button className="primary" aria-disabled={!canSend} onClick={send}>
          {t('Send', '发送')}
        </button>
        <span className="grow" />
        <Action
          about={about}
          disabled={hold?.by !== undefined}
          work={() => client.sessions.hold(session, { user }).finally(onChanged)}
        >
          {t('Take over', '接管')}
        </Action>
        <Action
          about={about}
          disabled={!hold}
          confirm={
            isMine
              ? undefined
              : {
                  title: t('Hand it back to the agent?', '交还给智能体？'),
                  detail: <p>{holder}</p>,
                  yes: t('Confirm', '确认'),
                }
          }
          work={() => client.sessions.release(session, { user, seen }).finally(onChanged)}
        >
          {t('Hand back', '交还')}
        </Action>
      </div>
    </div>
  );
}

function Transcript({ customer, of }: { customer: string; of: ReturnType<typeof useTranscript> }) {
  return (
    <div className="transcript" role="log" aria-label={t('Messages', '消息记录')} tabIndex={0} {...useFollowing()}>
      {of.hasOlder && <Action work={of.showOlder}>{t('Show older messages', '显示更早的消息')}</Action>}
      {of.events.map((event) => (
        <Line key={event.cursor} event={event} customer={customer} />
      ))}
      <Problem error={of.error} />
    </div>
  );
}

export function Conversation({ of, mayRead, onChanged }: Props & { mayRead: boolean }) {
  const transcript = useTranscript(of.user.id, of.session, mayRead);
  const mayHold = useCan()('sessions:hold') && !of.isFork;
  const seen = mayRead ? (transcript.events.at(-1)?.cursor ?? '0.0') : of.cursor;
  return (
    (mayRead || mayHold) && (
      <section className="card talk" aria-label={t('Conversation', '对话')}>
        {mayRead && <Transcript customer={of.user.id} of={transcript} />}
        {mayHold && <Handover of={of} seen={seen} onChanged={onChanged} />}
      </section>
    )
  );
}
