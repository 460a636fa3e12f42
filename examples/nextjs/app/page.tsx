'use client';

import { useChat } from '@ai-sdk/react';
import {
  DefaultChatTransport,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  type UIMessage,
} from 'ai';
import { useEffect, useState } from 'react';

const API = '/api/agents/v1/ui/support';
// Sessions are per user, so every visitor has a "main" of their own.
const CHAT = 'main';

type Answer = (response: { id: string; approved: boolean }) => unknown;

function Part({ part, answer }: { part: UIMessage['parts'][number]; answer: Answer }) {
  if (part.type === 'text') return <p>{part.text}</p>;
  if (!isToolUIPart(part)) return null;
  return (
    <p>
      <code>
        {getToolName(part)} {JSON.stringify(part.input)}
      </code>{' '}
      {part.state === 'approval-requested' && (
        <>
          <button onClick={() => answer({ id: part.approval.id, approved: true })}>Approve</button>{' '}
          <button onClick={() => answer({ id: part.approval.id, approved: false })}>Deny</button>
        </>
      )}
    </p>
  );
}

function Chat({ history }: { history: UIMessage[] }) {
  const { messages, sendMessage, addToolApprovalResponse, status, error } = useChat({
    id: CHAT,
    messages: history,
    resume: true,
    transport: new DefaultChatTransport({ api: API }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  const isBusy = status === 'submitted' || status === 'streaming';
  // The run outlives its stream, so Stop goes to the server, which then ends the stream.
  const stop = () => void fetch(`${API}/${CHAT}/stop`, { method: 'POST' });

  return (
    <main>
      {messages.map(({ id, role, parts }) => (
        <article key={id} aria-label={role}>
          <b>{role === 'user' ? 'You' : 'Support'}</b>
          {parts.map((part, index) => (
            <Part key={index} part={part} answer={addToolApprovalResponse} />
          ))}
        </article>
      ))}
      {error && <p role="alert">{error.message}</p>}
      <form action={(form) => void sendMessage({ text: form.get('text') as string })}>
        <input name="text" aria-label="Message" required autoComplete="off" /> <button disabled={isBusy}>Send</button>{' '}
        <button type="button" disabled={!isBusy} onClick={stop}>
          Stop
        </button>
      </form>
    </main>
  );
}

export default function Page() {
  const [history, setHistory] = useState<UIMessage[] | Error>();
  useEffect(() => {
    fetch(`${API}/${CHAT}`)
      .then((response) => (response.ok ? response.json() : new Error(`The chat did not load (${response.status}).`)))
      .then(setHistory, setHistory);
  }, []);
  if (history instanceof Error) return <p role="alert">{history.message}</p>;
  return history ? <Chat history={history} /> : <p>Loading…</p>;
}
