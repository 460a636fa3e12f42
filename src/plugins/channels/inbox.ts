// From a platform's message to a task: it is committed first, and handed to its session afterwards.
import { hash } from 'node:crypto';
import { checkUser, codeOf, messageOf, statusOf, type User } from '../../kernel/plugin/public.ts';
import { decide, isCommand } from './cards.ts';
import { alert, type Channel, inTime } from './channel.ts';
import { say } from './outbox.ts';
import { type Claim, OLDEST_MESSAGE_MS } from './store.ts';
import { type Addressee, type Incoming, NotSent, type RemoteFile } from './transport.ts';

const DOWNLOAD_TRIES = 5;
const UNSUPPORTED = 'I am sorry, I cannot read that kind of message. Please send text, a picture or a document.';
const UNREADABLE = 'I am sorry, I could not take that message. Please send it again, with less text or fewer files.';
const PICTURES = { png: /^\x89PNG/, jpeg: /^\xff\xd8\xff/, gif: /^GIF8[79]a/, webp: /^RIFF.{4}WEBP/s };

const digest = (text: string): string => hash('sha256', text).slice(0, 24);

/** Each member of a group has a session of their own, even where several act as one user. */
export const sessionFor = ({ name }: Channel, { thread, conversation = thread, sender }: Addressee): string =>
  `${name}-${digest(`${conversation}\n${sender.id}`)}`;

async function userFor({ name, settings }: Channel, message: Incoming): Promise<User> {
  // Anybody can claim that address, so it opens neither an account nor what was said in another thread.
  // It is in the id so that staff see whom they answer, and so that its owner's threads can be exported and erased.
  const { isUnverified, sender, thread, conversation = thread } = message;
  if (isUnverified) return { id: `${name}:guest:${sender.id.slice(0, 100).toWellFormed()}:${digest(conversation)}` };
  return checkUser((await settings.user?.(message.sender)) ?? { id: `${name}:${message.sender.id}` });
}

/** Gives the reason if the message is refused. */
export async function receive(channel: Channel, message: Incoming): Promise<string | undefined> {
  const { name, settings, store, host } = channel;
  if (message.sentAtMs < host.clock.nowMs() - OLDEST_MESSAGE_MS) return 'too_old';
  if (!settings.agent && !isCommand(channel, message)) return undefined;
  const { thread } = message;
  const user = { tenant: settings.tenant, ...(await userFor(channel, message)) };
  const home = { user: checkUser(user), session: sessionFor(channel, message) };
  if (message.isAside && !(await store.placeOf(home))) return undefined;
  if (!isCommand(channel, message)) await store.link(home, { channel: name, thread });
  await store.add(`in ${message.id}`, { ...home, channel: name, thread, kind: 'message', message });
  channel.wake();
  return undefined;
}

/** Feishu and DingTalk do not say what kind a picture is, and a model refuses one that has the wrong type. */
function mediaTypeOf({ mediaType }: RemoteFile, data: Uint8Array): string | undefined {
  const start = Buffer.from(data.subarray(0, 12)).toString('latin1');
  const [kind] = Object.entries(PICTURES).find(([, mark]) => mark.test(start)) ?? [];
  if (kind) return `image/${kind}`;
  // Without one, the type follows from the file's name.
  return mediaType === 'application/octet-stream' ? undefined : mediaType;
}

const isPassing = (error: unknown, tries: number): boolean =>
  error instanceof NotSent ? error.why !== 'refused' : tries < DOWNLOAD_TRIES;

export async function handOn(channel: Channel, claim: Claim<'message'>): Promise<void> {
  const { id, item, tries } = claim;
  const { message, user, session } = item;
  const { transport, host, settings, store, restoredRuns } = channel;
  const answer = (text: string) => say(channel, item, `answer ${id}`, text, claim.createdAtMs);
  if (isCommand(channel, message)) return decide(channel, user, message.text, answer);
  if (message.isUnsupported || (!message.text.trim() && message.files.length === 0)) return answer(UNSUPPORTED);

  const attachments = [];
  try {
    for (const file of message.files) {
      const data = await inTime(channel, () => transport.download(file));
      attachments.push({ name: file.name, data, mediaType: mediaTypeOf(file, data) });
    }
  } catch (error) {
    if (isPassing(error, tries)) throw error;
    alert(channel, 'channel_message_refused', `a file could not be fetched: ${messageOf(error)}`, id);
    return answer(UNREADABLE);
  }

  // A message from a backup may have been acted on since, so its run is held for review like the backup's own.
  const backupAt = await store.restoredFrom(claim);
  const idempotencyKey = `channel ${id}`;
  const runId = host.addresses.run(user, idempotencyKey);
  if (backupAt) restoredRuns.set(runId, backupAt);
  try {
    await host.harness().submit({
      agent: settings.agent,
      user,
      session,
      input: message.text.trim() || 'See the attached files.',
      idempotencyKey,
      whenBusy: backupAt ? 'queue' : 'join',
      ...(attachments.length > 0 && { attachments }),
      ...(transport.isMail && { untrusted: true, unattended: true }),
    });
  } catch (error) {
    if (codeOf(error) === 'idempotency_conflict') return;
    if (statusOf(error) !== 400 && !/too_(large|long)|attachment/.test(String(codeOf(error)))) throw error;
    alert(channel, 'channel_message_refused', `a message was refused: ${messageOf(error)}`, id);
    return answer(UNREADABLE);
  } finally {
    restoredRuns.delete(runId);
  }
}
