// A wait as a card, and a click on it as a decision.
import { codeOf } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import { statusOf } from '../../kernel/plugin/http-error.ts';
import type { Decision, Wait } from '../../kernel/runtime/run.ts';
import { type Channel, inTime } from './channel.ts';
import type { Claim } from './store.ts';
import { type Incoming, NotSent, type Post } from './transport.ts';

const COMMAND = /^(approve|deny) (wait_[0-9a-f]+)(?:\.(\d+))?$/;
const LABELS = { approve: 'Approve', deny: 'Deny' };
const OUTCOMES = {
  approve: 'Approved',
  deny: 'Denied',
  retry: 'Retried',
  resolve: 'Resolved',
  withdraw: 'Withdrawn',
  expire: 'Expired',
};
const REFUSALS: Record<string, string> = {
  wait_closed: 'That has been decided already.',
  wait_changed: 'That has changed since it was shown, so nothing was decided. Please look at it again.',
  already_approved: 'You have approved that already. Somebody else must approve it too.',
};

/** A mail decides nothing. */
export const isCommand = ({ transport }: Channel, { text }: Incoming): boolean =>
  !transport.isMail && COMMAND.test(text.trim());

export const asksItsUser = (wait: Wait): boolean => wait.kind === 'approval' && wait.confirm === 'user';

const nameOf = (by: string | { id: string }): string => (typeof by === 'string' ? `the ${by}` : by.id);

function stateOf({ closed, count = 1, approvals = [] }: Wait): string | undefined {
  if (closed) return `${OUTCOMES[closed.action]}${closed.action === 'expire' ? '' : ` by ${nameOf(closed.by)}`}.`;
  return count > 1 ? `${approvals.length} of ${count} have approved.` : undefined;
}

export function cardFor({ transport }: Channel, wait: Wait): Post {
  const room = (transport.longestCard ?? transport.longestText) - 300;
  const isForUser = asksItsUser(wait);
  const about = [
    wait.message,
    wait.tool && `${wait.tool} ${JSON.stringify(wait.args)}`,
    !isForUser && `For ${wait.user.id}${wait.reason ? `, who wrote: ${JSON.stringify(wait.reason.user)}` : ''}`,
    ...(isForUser ? [] : (wait.since ?? [])).map(({ text }) => `Written since: ${JSON.stringify(text)}`),
  ]
    .filter(Boolean)
    .join('\n');
  const text = (...last: (string | undefined)[]): string =>
    [about.slice(0, room).toWellFormed(), stateOf(wait), ...last].filter(Boolean).join('\n');
  if (wait.closed) return { text: text() };
  // Nobody is asked to approve what they cannot see whole.
  if (about.length > room || !wait.actions.includes('approve') || transport.isMail)
    return { text: text(`Open ${wait.id} in the console.`) };
  const buttons = (['approve', 'deny'] as const).map((action) => ({
    label: LABELS[action],
    command: `${action} ${wait.id}${wait.version === undefined ? '' : `.${wait.version}`}`,
  }));
  if (transport.longestCard) return { text: text(), buttons };
  return { text: text(`Answer ${buttons.map(({ command }) => `"${command}"`).join(' or ')}.`) };
}

export async function decide(channel: Channel, user: User, command: string, answer: (text: string) => Promise<void>) {
  const [, action, waitId = '', version] = COMMAND.exec(command.trim()) ?? [];
  try {
    const decision = { action, ...(version && { version: Number(version) }) } as Decision;
    await channel.host
      .harness()
      .as(user)
      .decide(waitId, { ...decision, drive: false });
    if (!channel.transport.edit) await answer('Your decision has been recorded.');
  } catch (error) {
    if (statusOf(error) >= 500) throw error;
    await answer(REFUSALS[String(codeOf(error))] ?? 'You may not decide that.');
  }
  await channel.store.refreshCards(waitId);
}

/** Edits the card if its wait has changed. Returns whether it may change again. */
export async function refresh(channel: Channel, { item }: Claim<'watch'>): Promise<boolean> {
  try {
    const wait = await channel.host.harness().waits.get(item.waitId);
    const post = cardFor(channel, wait);
    if (JSON.stringify(post) !== item.shown)
      await inTime(channel, async () => channel.transport.edit?.(item.thread, item.messageId, post));
    item.shown = JSON.stringify(post);
    return !wait.closed;
  } catch (error) {
    if (codeOf(error) === 'wait_not_found' || (error instanceof NotSent && error.why === 'refused')) return false;
    throw error;
  }
}
