// A wait as a card, and a click on it as a decision.
import { codeOf, type Decision, statusOf, type User, type Wait } from '../../kernel/plugin/public.ts';
import { type Channel, inTime } from './channel.ts';
import type { Claim } from './store.ts';
import { type Incoming, NotSent, type Post } from './transport.ts';

const COMMAND = /^(approve|deny) (wait_[0-9a-f]+)(?:\.(\d+))?$/i;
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
    wait.args !== undefined && `${wait.tool} ${JSON.stringify(wait.args)}`,
    !isForUser && `For ${wait.user.id}${wait.reason ? `, who wrote: ${JSON.stringify(wait.reason.user)}` : ''}`,
    ...(isForUser ? [] : (wait.since ?? [])).map(({ text }) => `Written since: ${JSON.stringify(text)}`),
  ]
    .filter(Boolean)
    .join('\n');
  const text = (...last: (string | undefined)[]): string =>
    [about.slice(0, room).toWellFormed(), stateOf(wait), ...last].filter(Boolean).join('\n');
  if (wait.closed) return { text: text(), buttons: [] };
  // Nobody is asked to approve what they cannot see whole.
  if (about.length > room || !wait.actions.includes('approve') || transport.isMail)
    return { text: text(`Open ${wait.id} in the console.`), buttons: [] };
  const buttons = (['approve', 'deny'] as const).map((action) => ({
    label: LABELS[action],
    command: `${action} ${wait.id}${wait.version === undefined ? '' : `.${wait.version}`}`,
  }));
  if (transport.longestCard) return { text: text(), buttons };
  return { text: text(`Answer ${buttons.map(({ command }) => `"${command}"`).join(' or ')}.`), buttons: [] };
}

/** One card for each `occasion`. */
export async function postCard(channel: Channel, thread: string, { id, user, session }: Wait, occasion: string) {
  const item = { user, session, thread, channel: channel.name, kind: 'card', waitId: id } as const;
  await channel.store.add(`card ${id} ${occasion}`, item);
  channel.wake();
}

export async function decide(channel: Channel, user: User, command: string, answer: (text: string) => Promise<void>) {
  const [, action, waitId = '', typed] = COMMAND.exec(command.trim().toLowerCase()) ?? [];
  const harness = channel.host.harness();
  try {
    // To leave the version out must not approve what has changed since.
    const version = typed ? Number(typed) : (await harness.waits.get(waitId)).version && 1;
    await harness.as(user).decide(waitId, { action, version, drive: false } as Decision);
    if (!channel.transport.edit) await answer('Your decision has been recorded.');
  } catch (error) {
    if (statusOf(error) >= 500) throw error;
    await answer(REFUSALS[String(codeOf(error))] ?? 'You may not decide that.');
  }
  await channel.store.refreshCards(waitId);
}

/** Edits the card if its wait has changed, or else posts a new one. Returns whether this one may change again. */
export async function refresh(channel: Channel, { item }: Claim<'watch'>): Promise<boolean> {
  try {
    const wait = await channel.host.harness().waits.get(item.waitId);
    const post = cardFor(channel, wait);
    const shown = JSON.stringify(post);
    if (shown === item.shown) return !wait.closed;
    if (!channel.transport.edit) {
      // A customer hears the outcome from the agent.
      if (!wait.closed || !asksItsUser(wait)) await postCard(channel, item.thread, wait, shown);
      return false;
    }
    await inTime(channel, async () => channel.transport.edit?.(item.thread, item.messageId, post));
    item.shown = shown;
    return !wait.closed;
  } catch (error) {
    if (codeOf(error) === 'wait_not_found' || (error instanceof NotSent && error.why === 'refused')) return false;
    throw error;
  }
}
