import { useMemo, useRef, useSyncExternalStore } from 'react';
import useSWR from 'swr';
import { followChat } from '../../src/client/index.ts';
import { client, toDataUrl } from '../api.ts';
import { Action, Empty, Problem } from '../parts/basics.tsx';
import { useFollowing } from '../parts/following.ts';
import { useAct } from '../shell/actions.tsx';
import { useDraft } from '../shell/drafts.ts';
import { t } from '../words.ts';
import { Item } from './items.tsx';

type Props = { agent: string; session: string; onSent: () => unknown };

async function toAttachment(file: File) {
  const data = (await toDataUrl(file)).split(';base64,')[1] ?? '';
  return { name: file.name, mediaType: file.type || 'application/octet-stream', data };
}

function Composer({ agent, session, onSent, answering }: Props & { answering?: string }) {
  // Sent again after a failure, the same text has the same key, and so arrives once.
  const [draft, setDraft] = useDraft(`chat/${session}`, { text: '', key: '' });
  const { act, isBusy } = useAct();
  const picker = useRef<HTMLInputElement>(null);
  const newKey = (text: string) => setDraft({ text, key: crypto.getRandomValues(new Uint32Array(4)).join('-') });

  async function send(): Promise<void> {
    const attachments = await Promise.all([...picker.current!.files!].map(toAttachment));
    await client.send({
      agent,
      session,
      input: draft.text,
      attachments,
      idempotencyKey: draft.key,
      whenBusy: 'join',
      selfApproval: true,
    });
    setDraft(undefined);
    if (picker.current) picker.current.value = '';
    onSent();
  }

  return (
    <form
      className="card row"
      onSubmit={(event) => {
        event.preventDefault();
        void act({ work: send, about: t('Your message was not sent.', '消息未发送。') });
      }}
    >
      <textarea
        required
        className="message"
        aria-label={t('Message', '消息')}
        placeholder={t('Enter sends; Shift+Enter starts a line', 'Enter 发送，Shift+Enter 换行')}
        readOnly={isBusy}
        value={draft.text}
        onChange={(event) => newKey(event.target.value)}
        onKeyDown={(event) => {
          if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
          event.preventDefault();
          event.currentTarget.form?.requestSubmit();
        }}
      />
      <input
        ref={picker}
        type="file"
        multiple
        className="grow"
        aria-label={t('Attachments', '附件')}
        onChange={() => newKey(draft.text)}
      />
      <Action disabled={!answering} work={() => client.cancel(answering!)}>
        {t('Stop', '停止')}
      </Action>
      <button className="primary" aria-disabled={isBusy}>
        {t('Send', '发送')}
      </button>
    </form>
  );
}

export function Conversation(props: Props) {
  const { agent, session } = props;
  const chat = useMemo(() => followChat(client, session), [session]);
  const { items, hasOlder, answering, status, error } = useSyncExternalStore(chat.subscribe, chat.state);
  const attached = items.flatMap((item) => (item.kind === 'message' ? item.attachments : [])).at(-1);
  const files = useSWR(attached && ['files', attached], () => client.artifacts.list({ session }), {
    keepPreviousData: true,
  });
  return (
    <div>
      <div className="conversation" role="log" aria-label={t('Conversation', '对话')} tabIndex={0} {...useFollowing()}>
        {hasOlder && (
          <button className="more" onClick={chat.showOlder}>
            {t('Show older messages', '显示更早的消息')}
          </button>
        )}
        {status === 'live' && items.length === 0 && (
          <Empty>{t(`Say something to ${agent}.`, `向 ${agent} 发送消息。`)}</Empty>
        )}
        {items.map((item) => (
          <Item key={item.id} item={item} files={files.data ?? []} />
        ))}
        <Problem error={error} />
        {status === 'reconnecting' && !error && <Empty>{t('Reconnecting…', '正在重新连接…')}</Empty>}
      </div>
      <Composer {...props} answering={answering} />
    </div>
  );
}
