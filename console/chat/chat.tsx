import { useEffect } from 'react';
import { client, useApi } from '../api.ts';
import { Choice, Empty, Loaded } from '../parts/basics.tsx';
import { More, usePages } from '../parts/pages.tsx';
import { useFilters } from '../shell/address.ts';
import { useDraft } from '../shell/drafts.ts';
import { useMe } from '../shell/me.ts';
import { asText, t, time } from '../words.ts';
import { Conversation } from './conversation.tsx';
import './chat.css';

const PAGE = 20;

const newSession = (): string => `console-${Date.now().toString(36)}`;

/** Each is known by its latest message, and goes on with the agent that answered it. */
async function conversationsOf(user: string, before?: string) {
  const sessions = await client.sessions.list({ user, before, limit: PAGE });
  const rows = await Promise.all(
    sessions.map(async (each) => ({
      ...each,
      run: (await client.runs.list({ user, session: each.session, limit: 1 }))[0],
    })),
  );
  return { rows: rows.filter(({ run }) => run?.agent), next: sessions[PAGE - 1]?.id };
}

function Chats({ agents }: { agents: string[] }) {
  const { id: user } = useMe();
  const [{ agent, session }, setFilters] = useFilters({ agent: agents[0]!, session: '' });
  const [last, setLast] = useDraft<{ agent: string; session: string } | null>('chat', null);
  const list = usePages(['conversations', user], (before?: string) => conversationsOf(user, before));
  useEffect(() => {
    if (!session) setFilters(last ?? { session: newSession() }, { replace: true });
    else if (last?.session !== session || last.agent !== agent) setLast({ agent, session });
  });
  return (
    <div className="chat">
      <div>
        <div className="row">
          <Choice
            label={t('Agent', '智能体')}
            options={agents}
            value={agent}
            onChange={(event) => setFilters({ agent: event.target.value, session: newSession() })}
          />
          <button onClick={() => setFilters({ session: newSession() })}>{t('New conversation', '新对话')}</button>
        </div>
        <div className="conversations" role="group" aria-label={t('Your conversations', '你的对话')}>
          <Loaded from={list}>
            {(all) =>
              all.map(({ id, run, updatedAt, session: name }) => (
                <button
                  key={id}
                  aria-pressed={name === session}
                  onClick={() => setFilters({ session: name, agent: run!.agent })}
                >
                  <span>{asText(run!.input) || run!.text || name}</span>
                  <small>{time(updatedAt)}</small>
                </button>
              ))
            }
          </Loaded>
          <More of={list} />
        </div>
      </div>
      {session && <Conversation key={session} agent={agent} session={session} onSent={list.mutate} />}
    </div>
  );
}

export const ChatPage = () => (
  <Loaded from={useApi(client.agents.list, [])}>
    {(agents) =>
      agents.length > 0 ? (
        <Chats agents={agents.map(({ name }) => name)} />
      ) : (
        <Empty>{t('The config has no agent.', '配置中没有智能体。')}</Empty>
      )
    }
  </Loaded>
);
