import type { ChatItem, Wait } from 'longrein/client';
import { useState } from 'react';
import Markdown from 'react-markdown';
import { client } from './client';

const CLOSED: Record<string, string> = { approve: 'Approved', deny: 'Denied', expire: 'Expired' };

/** `refund_order` and `orderId` become "Refund order" and "Order id". */
const inWords = (name: string) =>
  name
    .replaceAll(/_|(?<=[a-z])(?=[A-Z])/g, ' ')
    .toLowerCase()
    .replace(/./, (first) => first.toUpperCase());

function Value({ of }: { of: unknown }) {
  if (typeof of !== 'object' || of === null) return String(of);
  return (
    <dl>
      {Object.entries(of).map(([name, value]) => (
        <div key={name}>
          {!Array.isArray(of) && <dt>{inWords(name)}</dt>}
          <dd>
            <Value of={value} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

function Confirmation({ wait: { id, version, tool = '', args, closed } }: { wait: Wait }) {
  const [state, setState] = useState<'open' | 'sent' | 'failed'>('open');
  function decide(action: 'approve' | 'deny') {
    setState('sent');
    client.decide(id, { action, version }).catch(() => setState('failed'));
  }
  const isDisabled = closed !== undefined || state === 'sent';
  return (
    <section aria-label={inWords(tool)}>
      <b>{inWords(tool)}</b>
      <Value of={args} />
      <button disabled={isDisabled} onClick={() => decide('approve')}>
        Approve
      </button>{' '}
      <button disabled={isDisabled} onClick={() => decide('deny')}>
        Deny
      </button>{' '}
      <span role="status">
        {closed
          ? (CLOSED[closed.action] ?? 'Withdrawn')
          : state === 'failed' && 'That did not arrive. Please try again.'}
      </span>
    </section>
  );
}

export function Item({ item, files }: { item: ChatItem; files: { id: string; name: string }[] }) {
  switch (item.kind) {
    case 'message':
      return (
        <article aria-label="You" className="own">
          {item.text}
          {item.attachments.map((id) => (
            <div key={id}>📎 {files.find((file) => file.id === id)?.name}</div>
          ))}
        </article>
      );
    case 'reply':
      // A failure arrives as words for a customer, from `system`. The provider's own error is never shown.
      if (item.from === 'system') return <p className="note">{item.text}</p>;
      return (
        <article aria-label={item.from === 'staff' ? 'Our team' : 'Support'}>
          <b>{item.from === 'staff' ? 'Our team' : 'Support'}</b>
          {/* A model's image could carry data out in its address, and its link could hide where it leads. */}
          <Markdown disallowedElements={['img', 'a']} unwrapDisallowed>
            {item.text}
          </Markdown>
        </article>
      );
    case 'wait':
      return item.wait?.kind === 'approval' && item.wait.confirm === 'user' ? (
        <Confirmation wait={item.wait} />
      ) : (
        <p className="note">{item.notice}</p>
      );
    case 'ending':
      if (item.status === 'cancelled') return <p className="note">Stopped.</p>;
      return item.run?.sources.map(({ mark, title, page }, index) => (
        <p key={index} className="note">
          {mark && `[${mark}] `}
          {title}
          {page && `, page ${page}`}
        </p>
      ));
    default:
      return null;
  }
}
