// What the sealed topic holds. Records stay under their user's key, and that under the master key, as in a backup.
// Each entry is sealed once more as a whole, so that whoever can write to the topic cannot forge an erasure or a row.
import { createHmac, createSecretKey, type KeyObject } from 'node:crypto';
import { deserialize, serialize } from 'node:v8';
import { seal, unseal } from '../../kernel/journal/cipher.ts';
import type { Keyring } from '../../kernel/journal/keyring.ts';
import type { Bytes, JournalRecord, SessionRow } from '../../kernel/journal/store.ts';
import type { UnreadMessage } from '../../kernel/stores/export-marks.ts';
import type { ArtifactRow } from '../artifacts/rows.ts';
import type { PromptRow } from '../prompts/rows.ts';
import type { Message } from './client/parts.ts';

export type Entries = {
  erasure: { keyId: string };
  /** All that a journal had gained, up to the row's head. An erased one has no key. */
  journal: { row: SessionRow; wrappedKey?: Bytes; records: JournalRecord[] };
  artifact: { keyId: string; columns: ArtifactRow };
  /** Tasks and decisions that no worker had taken yet. */
  inbox: { row: SessionRow; wrappedKey?: Bytes; messages: UnreadMessage[] };
  prompt: { keyId: string; wrappedKey: Bytes; prompt: PromptRow };
};

export class SealedEntries {
  readonly #key: KeyObject;

  constructor({ chainKey }: Keyring) {
    this.#key = createSecretKey(createHmac('sha256', chainKey).update('sealed-topic').digest());
  }

  seal<Kind extends keyof Entries>(kind: Kind, key: string, entry: Entries[Kind]): Message {
    return { key, value: seal(this.#key, `kafka/1/${kind}`, serialize(entry)), headers: { id: kind } };
  }

  /** Nothing for an entry of another kind, or of another store. */
  open<Kind extends keyof Entries>(kind: Kind, { value, headers }: Message): Entries[Kind] | undefined {
    const plain = headers.id === kind && unseal(this.#key, `kafka/1/${kind}`, value);
    return plain ? (deserialize(plain) as Entries[Kind]) : undefined;
  }
}
