// What the tools that post to a chat share.
import * as z from 'zod';
import type { HttpClient } from '../kinds/http/client.ts';
import type { CallContext } from '../tool.ts';

/** A model mentions people by the names in the config, so it neither sees their ids nor can reach anybody else. */
export function messageSchema(longestText: number, people: object) {
  const text = z.string().min(1).max(longestText).describe('Plain text.');
  const names = Object.keys(people);
  const mention = z.array(z.enum(names)).optional().describe('Who is to be notified.');
  return z.strictObject(names.length > 0 ? { text, mention } : { text }) as z.ZodType<{
    text: string;
    mention?: string[];
  }>;
}

export const mentioned = <Person>(people: Record<string, Person>, names: readonly string[] = []): Person[] =>
  [...new Set(names)].flatMap((name) => people[name] ?? []);

export function postJson(client: HttpClient, url: URL, body: object, call: CallContext): Promise<unknown> {
  const headers = new Headers({ 'content-type': 'application/json; charset=utf-8' });
  return client.send({ method: 'POST', url, headers, body: JSON.stringify(body) }, 'write', call);
}
