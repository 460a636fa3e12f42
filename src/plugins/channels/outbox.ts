// Posts go out once, in order. One whose fate is unknown is looked up, and is never simply sent again.
import { codeOf, messageOf, type SessionReply } from '../../kernel/plugin/public.ts';
import { cardFor } from './cards.ts';
import { alert, type Channel, inTime } from './channel.ts';
import { withSources } from './sources.ts';
import { split } from './split.ts';
import type { Claim, Home } from './store.ts';
import { NotSent, type Post } from './transport.ts';

/** The platform's clock may be behind ours. */
const CLOCK_SKEW_MS = 300_000;

type Outgoing = Claim<'text' | 'file' | 'card'>;
type Target = Home & { thread: string };

export async function say(
  channel: Channel,
  { user, session, thread }: Target,
  key: string,
  whole: string,
  atMs: number,
) {
  const target = { user, session, thread, channel: channel.name };
  for (const [index, text] of split(whole, channel.transport.longestText).entries())
    await channel.store.add(`${key} ${index}`, { ...target, kind: 'text', text }, atMs);
  channel.wake();
}

export async function queueReply(channel: Channel, thread: string, reply: SessionReply): Promise<void> {
  const { user, session, runId } = reply;
  const [target, atMs] = [{ user, session, thread, channel: channel.name }, Date.parse(reply.at)];
  const run = reply.from === 'agent' && runId ? await channel.host.harness().runs.get(runId) : undefined;
  const { artifacts = [], sources } = run ?? {};
  await say(channel, target, `reply ${reply.id}`, withSources(reply.text, sources), atMs);
  for (const { id, name } of artifacts) {
    // A chart comes in both forms, and chat apps show only the picture.
    if (name.endsWith('.svg') && artifacts.some((other) => other.name === name.replace(/svg$/, 'png'))) continue;
    await channel.store.add(`file ${runId} ${id}`, { ...target, kind: 'file', artifactId: id }, atMs);
  }
  channel.wake();
}

async function postFor(channel: Channel, { item }: Outgoing): Promise<Post | undefined> {
  if (item.kind === 'text') return { text: item.text };
  if (item.kind === 'card') return cardFor(channel, await channel.host.harness().waits.get(item.waitId));
  try {
    return { file: await channel.host.harness().artifacts.get(item.artifactId, { user: item.user, filesOnly: true }) };
  } catch (error) {
    // A run's artifacts include the results that were set aside, which are not for its user.
    if (codeOf(error) === 'artifact_not_found') return undefined;
    throw error;
  }
}

/** Platforms change spacing and markup. */
const gist = (text: string): string => text.replaceAll(/[^\p{L}\p{N}]/gu, '');

/** The post's id if it arrived. Any other post of the bot's that we cannot account for may be it. */
async function lookUp(channel: Channel, claim: Outgoing, post: Post): Promise<{ id: string } | 'absent' | 'unknown'> {
  const { transport, store } = channel;
  if ('file' in post) return 'unknown';
  const sinceMs = claim.createdAtMs - CLOCK_SKEW_MS;
  const posted = await inTime(channel, async () => transport.posted?.(claim.item.thread, sinceMs)).catch((error) => {
    if (error instanceof NotSent && error.why !== 'refused') throw error;
  });
  if (!posted) return 'unknown';
  const others = await store.unaccounted(claim, posted);
  return others.find(({ text }) => gist(text) === gist(post.text)) ?? (others.length === 0 ? 'absent' : 'unknown');
}

/** Gives the platform's id for the post, or nothing if it has been given up. If it throws, it is tried again. */
export async function deliver(channel: Channel, claim: Outgoing): Promise<string | undefined> {
  const { transport, host, settings, store } = channel;
  const { id, item } = claim;
  function giveUp(code: string, problem: string): undefined {
    alert(channel, code, `a ${item.kind} for the session ${item.session} ${problem}`, id);
  }
  try {
    const post = await postFor(channel, claim);
    if (!post) return undefined;
    const isKeyed = claim.heldUntilMs < claim.createdAtMs + (transport.keyHoldsMs ?? 0);
    let found = claim.isUnsure && !isKeyed ? await lookUp(channel, claim, post) : 'absent';
    if (found === 'unknown') return giveUp('channel_reply_unknown', 'may not have arrived, and is not sent again.');
    if (found === 'absent') {
      // A key makes another try safe, and tells nothing of the last one.
      const staysUnsure = (claim.isUnsure &&= isKeyed);
      if (host.clock.nowMs() + settings.timeout > claim.heldUntilMs) throw new Error('Its turn ran out.');
      claim.isUnsure = true;
      const sending = inTime(channel, () => transport.send(item.thread, post, id));
      found = {
        id: await sending.catch((error: unknown) => {
          if (error instanceof NotSent) claim.isUnsure = staysUnsure;
          throw error;
        }),
      };
    }
    if (item.kind === 'card' && !transport.isMail)
      await store.add(`watch ${id}`, { ...item, kind: 'watch', messageId: found.id, shown: JSON.stringify(post) });
    return found.id;
  } catch (error) {
    const isFinal = error instanceof NotSent ? error.why === 'refused' : String(codeOf(error)).endsWith('_not_found');
    if (!isFinal) throw error;
    return giveUp('channel_reply_refused', `cannot be delivered: ${messageOf(error)}`);
  }
}
