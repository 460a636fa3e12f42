import { followChat } from 'longrein/client';
import { useEffect, useLayoutEffect, useMemo, useRef, useState, useSyncExternalStore } from 'react';
import { client } from './client';
import { Composer } from './composer';
import { Item } from './item';

export function Conversation({ session, onSent }: { session: string; onSent: () => unknown }) {
  const chat = useMemo(() => followChat(client, session), [session]);
  const { items, hasOlder, answering, status, error } = useSyncExternalStore(chat.subscribe, chat.state);

  const [files, setFiles] = useState<{ id: string; name: string }[]>([]);
  const lastFile = items.flatMap((item) => (item.kind === 'message' ? item.attachments : [])).at(-1);
  useEffect(() => {
    if (lastFile) client.artifacts.list({ session }).then(setFiles, () => {});
  }, [session, lastFile]);

  // The log follows new text only if the reader was at its end.
  const log = useRef<HTMLDivElement>(null);
  const end = useRef(0);
  useLayoutEffect(() => {
    const { scrollTop, clientHeight, scrollHeight } = log.current!;
    if (end.current - scrollTop - clientHeight < 40) log.current!.scrollTo({ top: scrollHeight });
    end.current = scrollHeight;
  });

  return (
    <>
      <div ref={log} role="log" aria-label="Conversation" tabIndex={0}>
        {hasOlder && <button onClick={chat.showOlder}>Show older messages</button>}
        {items.map((item) => (
          <Item key={item.id} item={item} files={files} />
        ))}
        {status === 'reconnecting' && (
          <p className="note">{error ? 'Please reload the page to go on.' : 'Reconnecting…'}</p>
        )}
      </div>
      <Composer session={session} answering={answering} onSent={onSent} />
    </>
  );
}
