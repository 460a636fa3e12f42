import { BrokenChain, EMPTY_HEAD, walkChain } from '../../kernel/journal/chain.ts';
import { LAST_ERASURE } from '../../kernel/journal/keyring.ts';
import { TRAIL } from '../../kernel/journal/trails.ts';
import type { Unread } from '../../kernel/stores/export-marks.ts';
import { unreadArtifacts } from '../artifacts/rows.ts';
import { placeOfPrompt, type PromptRow, promptsOwner, unreadPrompts } from '../prompts/rows.ts';
import type { Message } from './client/parts.ts';
import type { Feed } from './publisher.ts';
import { SealedEntries } from './sealed.ts';

const PROMPTS_EVERY_MS = 5000;

/** The journals as they are stored, with their artifacts and inboxes, the prompts, and the erasures. */
export const sealedFeed: Feed = ({ host: { journal, database }, marks, send, offsets }) => {
  const { store, keyring } = journal;
  const entries = new SealedEntries(keyring);
  let lastErasure: string | undefined;
  let promptsAtMs = 0;

  /** Before the journals, so that the topic never shows a user's new key and not the end of their old one. */
  async function sendErasures(): Promise<void> {
    const latest = (await store.readSetting(LAST_ERASURE))?.join();
    if (latest === lastErasure) return;
    const keyIds = await marks.unreadErasures();
    await send(keyIds.map((keyId) => entries.seal('erasure', keyId, { keyId })));
    await marks.raisePlaces(keyIds.map((keyId) => [keyId, 1]));
    lastErasure = latest;
  }

  async function sendArtifacts(rows: Unread[]): Promise<void> {
    const keyIds = new Map(rows.map(({ id, keyId }) => [id, keyId]));
    for await (const columns of unreadArtifacts(database, marks, [...keyIds.keys()])) {
      const { session } = columns;
      await send([entries.seal('artifact', session, { keyId: keyIds.get(session) ?? '', columns })]);
    }
  }

  /** A change of a prompt leaves an audit entry. One that is stored at its first use is followed by its run's records. */
  async function sendPrompts(rows: Unread[]): Promise<void> {
    const nowMs = journal.clock.nowMs();
    if (nowMs < promptsAtMs && rows.every(({ nameId }) => nameId !== TRAIL)) return;
    const prompts = await unreadPrompts(database, marks);
    const key = prompts.length > 0 ? await store.readKey({ owner: promptsOwner(keyring) }) : undefined;
    if (key) {
      const seal = (prompt: PromptRow) =>
        entries.seal('prompt', key.id, { keyId: key.id, wrappedKey: key.wrapped, prompt });
      await send(prompts.map(seal));
      await marks.raisePlaces(prompts.map((prompt) => [placeOfPrompt(prompt), prompt.revision]));
    }
    promptsAtMs = nowMs + PROMPTS_EVERY_MS;
  }

  async function sendInboxes(ids: string[]): Promise<void> {
    for await (const messages of marks.unreadMessages(ids)) {
      const row = await store.readSession(messages[0]?.session ?? '');
      const wrappedKey = row && (await store.readKey({ id: row.keyId }))?.wrapped;
      if (row) await send([entries.seal('inbox', row.id, { row, wrappedKey, messages })]);
    }
  }

  /** Nothing for a journal that is damaged, or was deleted just now. Its mark stays. */
  async function read({ readSeq, ...row }: Unread): Promise<Message | undefined> {
    const [previous] = readSeq > 0 ? await store.readRecords(row.id, readSeq - 1, 1) : [];
    const from = previous ? { seq: readSeq, head: previous.mac } : EMPTY_HEAD;
    try {
      const records = (await Array.fromAsync(walkChain(store, keyring.chainKey, row.id, from, row))).flat();
      const wrappedKey = (await store.readKey({ id: row.keyId }))?.wrapped;
      return entries.seal('journal', row.id, { row, wrappedKey, records });
    } catch (error) {
      if (error instanceof BrokenChain) return undefined;
      throw error;
    }
  }

  return async (rows, ids) => {
    const messages = await Promise.all(rows.map(read));
    await sendErasures();
    await sendPrompts(rows);
    await sendArtifacts(rows);
    await send(messages.filter((message) => message !== undefined));
    await marks.advance(rows.filter((_, index) => messages[index]));
    await sendInboxes(ids);
    // All that lies before these offsets is in the store by now. So a backup knows from where the topic continues it.
    await marks.raisePlaces([...offsets]);
    offsets.clear();
  };
};
sealedFeed.readsAll = true;
