'use client';

import { useEffect, useState } from 'react';
import { client, randomId } from './client';
import { Conversation } from './conversation';

const PAGE = 20;

type Listed = Awaited<ReturnType<typeof client.sessions.list>>;

export default function Page() {
  const [session, setSession] = useState<string>();
  const [listed, setListed] = useState<Listed>([]);
  const [hasMore, setHasMore] = useState(false);

  async function list(earlier: Listed = []) {
    // The conversation itself says when the server is away.
    const page = await client.sessions.list({ limit: PAGE, before: earlier.at(-1)?.id }).catch(() => undefined);
    if (!page) return;
    setListed([...earlier, ...page]);
    setHasMore(page.length === PAGE);
  }

  // The conversation's name is in the address. Sessions are per user, so every visitor has a "main" of their own.
  useEffect(() => {
    const open = () => setSession(location.hash.slice(1) || 'main');
    open();
    void list();
    addEventListener('hashchange', open);
    return () => removeEventListener('hashchange', open);
  }, []);

  return (
    <main>
      <nav aria-label="Conversations">
        <button onClick={() => (location.hash = randomId())}>New conversation</button>
        {listed.map(({ id, session: name, createdAt }) => (
          <a key={id} href={`#${name}`} aria-current={name === session ? 'page' : undefined}>
            {new Date(createdAt).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' })}
          </a>
        ))}
        {hasMore && <button onClick={() => list(listed)}>More</button>}
      </nav>
      {session && (
        <Conversation
          key={session}
          session={session}
          onSent={() => listed.some((each) => each.session === session) || list()}
        />
      )}
    </main>
  );
}
