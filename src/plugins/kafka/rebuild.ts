// Carries a restored backup forward through the sealed topic. No node may be using the store.
import { LongreinError } from '../../base/errors.ts';
import type { OpenHost } from '../../kernel/plugin/host.ts';
import { CONTENT_JOURNAL } from '../../kernel/stores/content-journal.ts';
import { unfinishedErasures } from '../../kernel/stores/erasure.ts';
import { restoreArtifact } from '../artifacts/rows.ts';
import { type Partition, TopicReader } from './client/reader.ts';
import type { KafkaSettings } from './config.ts';
import { JournalRestorer } from './journal-restorer.ts';
import { marksOf } from './publisher.ts';
import { type Entries, SealedEntries } from './sealed.ts';

export type Rebuilt = {
  journals: number;
  records: number;
  erasures: number;
  /** The topic has dropped messages that are later than the backup, so whole sessions may be missing. */
  hasExpired: boolean;
  /** Journals that stop short, since the topic lacks their next record. */
  incomplete: string[];
};

async function replayAll(host: OpenHost, reader: TopicReader, partitions: Partition[]) {
  const entries = new SealedEntries(host.journal.keyring);
  async function* all<Kind extends keyof Entries>(kind: Kind): AsyncGenerator<Entries[Kind]> {
    for (const partition of partitions) {
      for await (const message of reader.read(partition)) {
        const entry = entries.open(kind, message);
        if (entry) yield entry;
      }
    }
  }

  const replay = new JournalRestorer(host);
  // First, so that nothing of an erased user is ever written.
  for (const owner of await unfinishedErasures(host.database)) await replay.sweep(owner);
  for await (const { keyId } of all('erasure')) await replay.erase(keyId);
  async function extendAll(ofContent: boolean): Promise<void> {
    // If partitions were added, a journal may go on in one that has been read already.
    for (let before = -1; before < replay.records && (before < 0 || replay.incomplete.length > 0);) {
      before = replay.records;
      for await (const entry of all('journal'))
        if ((entry.row.nameId === CONTENT_JOURNAL) === ofContent) await replay.extend(entry);
    }
  }
  // Forgetting a session adds to the journals of memories, so those must have reached their ends by then.
  await extendAll(true);
  await replay.forgetErased();
  await extendAll(false);
  for await (const entry of all('inbox')) await replay.refillInbox(entry);
  for await (const entry of all('prompt')) await replay.restorePrompt(entry);
  for await (const { keyId, columns } of all('artifact'))
    await host.database.transaction(restoreArtifact(keyId, columns));
  return replay.finish();
}

export async function rollForward(host: OpenHost, settings: KafkaSettings, topic: string): Promise<Rebuilt> {
  const reader = new TopicReader(settings, topic);
  try {
    const partitions = await reader.partitions();
    if (!partitions) {
      const hint = 'Check `kafka`. To restore the backup alone, add --without-kafka.';
      throw new LongreinError('kafka_topic_missing', `Kafka has no topic ${topic}.`, hint);
    }
    const marks = marksOf(host, topic);
    let hasExpired = false;
    for (const partition of partitions) {
      const backedUp = await marks.place(partition.id);
      hasExpired ||= partition.first > backedUp;
      partition.first = Math.max(partition.first, backedUp);
    }
    return { ...(await replayAll(host, reader, partitions)), hasExpired };
  } finally {
    await reader.close();
  }
}
