import { ApiError } from 'longrein/client';
import { useRef, useState } from 'react';
import { client, randomId } from './client';

async function toAttachment(file: File) {
  const data = btoa(Array.from(await file.bytes(), (byte) => String.fromCharCode(byte)).join(''));
  return { name: file.name, mediaType: file.type || 'application/octet-stream', data };
}

export function Composer(props: { session: string; answering?: string; onSent: () => unknown }) {
  const { session, answering } = props;
  const draft = `draft/${session}`;
  const [text, setText] = useState(() => sessionStorage.getItem(draft) ?? '');
  const [isSending, setSending] = useState(false);
  const [problem, setProblem] = useState('');
  // A message that is sent again unchanged has the same key, and so arrives once.
  const key = useRef(randomId());

  function type(typed: string) {
    setText(typed);
    sessionStorage.setItem(draft, typed);
  }

  async function send(picker: HTMLInputElement) {
    setSending(true);
    setProblem('');
    try {
      const attachments = await Promise.all([...picker.files!].map(toAttachment));
      await client.send({ session, input: text, attachments, idempotencyKey: key.current, whenBusy: 'join' });
      // Only now is it safe to forget.
      type('');
      picker.value = '';
      props.onSent();
    } catch (error) {
      const isRefused = error instanceof ApiError && [400, 413].includes(error.status);
      setProblem(`Your message was not sent. ${isRefused ? 'It, or a file, may be too large.' : 'Please try again.'}`);
    } finally {
      setSending(false);
    }
  }

  return (
    <form
      onChange={() => (key.current = randomId())}
      onSubmit={(event) => {
        event.preventDefault();
        if (!isSending) void send(event.currentTarget.attachments);
      }}
    >
      <input
        aria-label="Message"
        required
        autoComplete="off"
        readOnly={isSending}
        value={text}
        onChange={(event) => type(event.target.value)}
      />
      <button>Send</button>
      <button
        type="button"
        disabled={!answering}
        onClick={() => client.cancel(answering!).catch(() => setProblem('The answer could not be stopped.'))}
      >
        Stop
      </button>
      <input type="file" name="attachments" multiple aria-label="Attachments" />
      <p role="alert">{problem}</p>
    </form>
  );
}
