// The kernel's part of an export: sessions and the effect ledger.
import type { User } from '../../base/identity.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { AnyEvent } from '../../kernel/runtime/events.ts';
import { openEffect } from '../../kernel/runtime/ledger/entries.ts';
import type { ExportedFile } from '../../kernel/runtime/middleware.ts';
import type { Session } from '../../kernel/runtime/session.ts';
import { isoTime } from '../../kernel/runtime/views.ts';

const ALL = 2 ** 31 - 1;

export async function* kernelFiles({ runtime, journal }: Host, user: User): AsyncGenerator<ExportedFile> {
  const { addresses, records, services } = runtime;
  const owner = addresses.owner(user);
  for (const { id, ...info } of await records.sessions({ owner, limit: ALL })) {
    const [row, state] = [await journal.store.readSession(id), await records.state(id)];
    if (!row || !state) continue;
    const events: AnyEvent[] = [];
    await journal.read<AnyEvent>(row, 0, (more) => void events.push(...more));
    const runs = (await records.runs({ owner, nameId: row.nameId, limit: ALL })).toReversed();
    const conversation = { ...info, messages: await records.messages(id), runs };
    // The user gets their own values, and not the placeholders that a model saw.
    const json = services.middleware.restore.reduce(
      (so, restore) => restore({ id, state } as Session, so),
      conversation,
    );
    yield { path: ['sessions', `${info.session}.json`], json };
    yield { path: ['journals', `${info.session}.json`], json: events };
  }

  const effects = [];
  for (const row of await journal.store.listEffects({ owner, limit: ALL })) {
    const { runId, args, result } = (await openEffect(journal.keyring, row)) ?? {};
    const { id, tool, outcome, createdAtMs } = row;
    effects.push({ id, tool, outcome, at: isoTime(createdAtMs), runId, args, result: result?.value });
  }
  yield { path: 'effects.json', json: effects };
}
