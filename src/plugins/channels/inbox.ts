// From a platform's message to a task: it is committed first, and handed to its session afterwards.
import { hash } from 'node:crypto';
import { mediaTypeOf } from '../../base/artifact.ts';
import { codeOf, messageOf } from '../../base/errors.ts';
import { checkUser, type User } from '../../base/identity.ts';
import { statusOf } from '../../kernel/plugin/http-error.ts';
import { decide, isCommand } from './cards.ts';
import { alert, type Channel, inTime } from './channel.ts';
import { say } from './outbox.ts';
import { type Claim, OLDEST_MESSAGE_MS } from './store.ts';
import type { Incoming } from './transport.ts';

const DOWNLOAD_TRIES = 5;
const UNSUPPORTED = 'I am sorry, I cannot read that kind of message. Please send text, a picture or a document.';
const UNREADABLE = 'I am sorry, I could not take that message. Please send it again, with less text or fewer files.';

const digest = (text: string): string => hash('sha256', text).slice(0, 24);

async function userFor({ name, settings }: Channel, message: Incoming): Promise<User> {
  // Anybody can claim that address, so it opens neither an account nor what was said in another thread.
  if (message.isUnverified) return { id: `${name}:guest:${digest(message.conversation ?? message.thread)}` };
  return checkUser((await settings.user?.(message.sender)) ?? { id: `${name}:${message.sender.id}` });
}

/** Gives the reason if the message is refused. */
export async function receive(channel: Channel, message: Incoming): Promise<string | undefined> {
  const { name, settings, store, host } = channel;
  if (message.sentAtMs < host.journal.clock.nowMs() - OLDEST_MESSAGE_MS) return 'too_old';
  if (!settings.agent && !isCommand(channel, message)) return undefined;
  const { thread, conversation = thread, sender } = message;
  // Each member of a group has a session of their own, even where several act as one user.
  const home = { user: await userFor(channel, message), session: `${name}-${digest(`${conversation}\n${sender.id}`)}` };
  if (message.isAside && !(await store.placeOf(home))) return undefined;
  if (!isCommand(channel, message)) await store.link(home, { channel: name, thread });
  await store.add(`in ${message.id}`, { ...home, channel: name, thread, kind: 'message', message });
  channel.wake();
  return undefined;
}

export async function handOn(channel: Channel, { id, item, tries }: Claim<'message'>): Promise<void> {
  const { message, user, session } = item;
  const { transport, host, settings } = channel;
  const answer = (text: string) => say(channel, item, `answer ${id}`, text);
  if (isCommand(channel, message)) return decide(channel, user, message.text, answer);
  if (message.isUnsupported || (!message.text.trim() && message.files.length === 0)) return answer(UNSUPPORTED);

  const attachments = [];
  try {
    for (const file of message.files) {
      const data = await inTime(channel, () => transport.download(file));
      attachments.push({ name: file.name, data, mediaType: mediaTypeOf({ ...file, data }) });
    }
  } catch (error) {
    if (tries < DOWNLOAD_TRIES) throw error;
    alert(channel, 'channel_message_refused', `a file could not be fetched: ${messageOf(error)}`, id);
    return answer(UNREADABLE);
  }
  try {
    await host.harness().submit({
      agent: settings.agent,
      user,
      session,
      input: message.text.trim() || 'See the attached files.',
      idempotencyKey: `channel ${id}`,
      whenBusy: 'join',
      ...(attachments.length > 0 && { attachments }),
      ...(transport.isMail && { untrusted: true, unattended: true }),
    });
  } catch (error) {
    if (codeOf(error) === 'idempotency_conflict') return;
    if (statusOf(error) !== 400 && !/too_(large|long)|attachment/.test(String(codeOf(error)))) throw error;
    alert(channel, 'channel_message_refused', `a message was refused: ${messageOf(error)}`, id);
    return answer(UNREADABLE);
  }
}
