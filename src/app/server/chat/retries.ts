// OpenAI's clients send a request again after a timeout, with no key, and say only that it is a retry.
import { randomUUID } from 'node:crypto';
import { digestValue } from '../../../base/json.ts';
import { keyWithin } from '../auth/one-session.ts';
import type { SignedIn } from '../host.ts';
import type { Server } from '../server.ts';

type Given = SignedIn & { server: Server; request: Request; body: object };

/** A retry comes within seconds of the answer that was lost, or a minute later if it is told to wait. */
const LATEST_RETRY_MS = 120_000;

/** A first try that was turned away has left no note, and its retry must not get the answer to an earlier "yes". */
async function isOfEarlierRequest({ harness, server, user, session }: Given, key: string): Promise<boolean> {
  const { addresses, records, services } = server.host.runtime;
  const row = await records.findRun(addresses.run(user, session === undefined ? key : keyWithin(session, key)));
  const run = row && (await records.openRun(row));
  if (!run?.endedAt) return false;
  if (services.clock.nowMs() - Date.parse(run.endedAt) > LATEST_RETRY_MS) return true;
  const [latest = run] = await harness.runs.list({ user, session: run.session, limit: 1 });
  return latest.id !== run.id && latest.createdAt >= run.endedAt;
}

/** The request's own key, or else the one that its first try was given. */
export async function idempotencyKeyOf(given: Given): Promise<string> {
  const { server, user, session, body } = given;
  const { headers } = given.request;
  const [named, retries] = [headers.get('idempotency-key'), headers.get('x-stainless-retry-count')];
  if (named !== null || retries === null) return named ?? randomUUID();
  const digest = digestValue([session ?? headers.get('x-session'), body]);
  const noted = retries === '0' ? undefined : await server.completionKeys.read(user, digest);
  if (noted && !(await isOfEarlierRequest(given, noted))) return noted;
  const key = randomUUID();
  await server.completionKeys.write(user, digest, key);
  return key;
}
