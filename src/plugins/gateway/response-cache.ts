import { messageOf } from '../../base/errors.ts';
import { digestText, digestValue } from '../../base/json.ts';
import { findLapse, findUnmetChoice } from '../../kernel/agents/lapses.ts';
import type { UserKey } from '../../kernel/journal/keyring.ts';
import type { Answer, Question } from '../../kernel/runtime/middleware.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { Database } from '../../kernel/stores/database.ts';
import { sql } from '../../kernel/stores/sql.ts';
import type { Embedder } from '../../models/embedder.ts';
import { cosine } from '../../models/embedders/vectors.ts';
import { digestFront, digestMessage } from '../../models/fit/digests.ts';
import { NO_USAGE } from '../../models/model.ts';
import { particularsOf } from '../../models/particulars.ts';
import { gatewayEvents } from './events.ts';

export type CachePolicy = { ttlMs: number; similarity?: number };

type Entry = { text: string; model: string; vector?: number[] };
type Row = { id: string; payload: Uint8Array };
/** An opening question. Only those with the same `topic` are compared. */
type Opening = { topic: string; vector: Float32Array };

const MOST_COMPARED = 100;
// An embedder reads only the start of a longer text.
const LONGEST_COMPARED_QUESTION = 500;

const placeOf = (id: string): string => `answer/${id}`;

/** Final answers, kept for the user who got them and sealed with that user's key. */
export class ResponseCache {
  readonly #database: Database;
  readonly #embedder: Embedder | undefined;
  /** What each run has stored or been given. */
  readonly #used = new WeakMap<RunScope, string[]>();

  constructor(database: Database, embedder: Embedder | undefined) {
    this.#database = database;
    this.#embedder = embedder;
  }

  async answer(scope: RunScope, question: Question, policy: CachePolicy, ask: () => Promise<Answer>): Promise<Answer> {
    const { addresses, journal, clock } = scope.services;
    const { request, routes } = question;
    const owner = addresses.owner(scope.run.task.user);
    const key = await journal.keyring.keyById(scope.session.keyId);
    const setting = digestValue([
      digestFront(request),
      request.settings,
      request.outputSchema,
      routes.map(({ name }) => name),
    ]);
    const name = (...parts: string[]): string =>
      journal.keyring.pseudonym('answer', owner, setting, digestText(parts.join()));
    const id = name(...request.messages.map(digestMessage));
    const isFresh = sql`owner = ${owner} AND expires_at > ${clock.nowMs()}`;

    const [same] = await this.#database.query<Row>(
      sql`SELECT id, payload FROM longrein_answers WHERE id = ${id} AND ${isFresh}`,
    );
    if (same) return this.#recall(scope, same.id, key.unsealJson(placeOf(id), same.payload));
    const opening = policy.similarity === undefined ? undefined : await this.#openingOf(scope, question, name);
    if (opening) {
      const rows = await this.#database.query<Row>(sql`
        SELECT id, payload FROM longrein_answers WHERE topic = ${opening.topic} AND ${isFresh}
        ORDER BY expires_at DESC LIMIT ${MOST_COMPARED}`);
      const best = nearestOf(rows, key, opening.vector);
      if (best && best.similarity >= (policy.similarity ?? 1))
        return this.#recall(scope, best.id, best.entry, best.similarity);
    }

    const answer = await ask();
    if (answer.calls.length > 0 || answer.cutOff || findLapse(answer, request) || findUnmetChoice(answer, request))
      return answer;
    // What a provider's tools found is outside text, and would reach the next session unmarked.
    if (answer.providerCalls || answer.sources) return answer;
    const entry: Entry = { text: answer.text, model: answer.model, vector: opening && [...opening.vector] };
    const sealed = key.seal(placeOf(id), JSON.stringify(entry));
    this.#note(scope, id);
    await this.#database
      .transaction([
        sql`DELETE FROM longrein_answers WHERE expires_at <= ${clock.nowMs()}`,
        sql`INSERT INTO longrein_answers (id, owner, session, topic, expires_at, payload)
        VALUES (${id}, ${owner}, ${scope.session.id}, ${opening?.topic ?? null}, ${clock.nowMs() + policy.ttlMs}, ${sealed})
        ON CONFLICT (id) DO NOTHING`,
      ])
      .catch((error: unknown) => warn(scope, error));
    return answer;
  }

  /** An answer that a guard or a schema refused must not come back when the run is tried again. */
  forgetRun(scope: RunScope): void {
    const ids = this.#used.get(scope);
    if (!ids) return;
    this.#database
      .query(sql`DELETE FROM longrein_answers WHERE id IN (${ids})`)
      .catch((error: unknown) => warn(scope, error));
  }

  #note(scope: RunScope, id: string): void {
    this.#used.set(scope, [...(this.#used.get(scope) ?? []), id]);
  }

  #recall(scope: RunScope, id: string, { text, model }: Entry, similarity?: number): Answer {
    this.#note(scope, id);
    gatewayEvents.append(scope, { type: 'model.recalled', model, similarity });
    return { text, model, calls: [], usage: { ...NO_USAGE, cost: 0 } };
  }

  async #openingOf(
    scope: RunScope,
    { request }: Question,
    name: (...parts: string[]) => string,
  ): Promise<Opening | undefined> {
    const notes = request.messages.filter((message) => message.role === 'user' && message.note);
    const [asked, ...more] = request.messages.filter((message) => !notes.includes(message));
    const embedder = this.#embedder;
    if (!embedder || asked?.role !== 'user' || more.length > 0 || asked.files?.length) return undefined;
    if (asked.content.length > LONGEST_COMPARED_QUESTION) return undefined;
    const [vector] = await embedder.embed([asked.content], scope.stopping).catch((error: unknown) => {
      scope.stopping.throwIfAborted();
      warn(scope, error);
      return [];
    });
    return (
      vector && {
        vector,
        topic: name(embedder.id, JSON.stringify(particularsOf(asked.content)), ...notes.map(digestMessage)),
      }
    );
  }
}

function nearestOf(rows: Row[], key: UserKey, vector: Float32Array) {
  const scored = rows.map(({ id, payload }) => {
    const entry = key.unsealJson<Entry>(placeOf(id), payload);
    return { id, entry, similarity: cosine(vector, Float32Array.from(entry.vector ?? [])) };
  });
  return scored.toSorted((a, b) => b.similarity - a.similarity)[0];
}

function warn({ services, run }: RunScope, error: unknown): void {
  const message = `The response cache was passed over: ${messageOf(error)}`;
  services.log({ level: 'warn', code: 'cache_failed', message, runId: run.task.runId });
}
