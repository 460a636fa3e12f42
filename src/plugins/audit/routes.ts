import * as z from 'zod';
import type { User } from '../../base/identity.ts';
import { textStream } from '../../base/sse.ts';
import { routeWith } from '../../kernel/plugin/route.ts';
import { flag, name } from '../../kernel/plugin/schemas.ts';
import type { AuditMembers } from './api.ts';

const route = routeWith<AuditMembers>();

const time = name.optional().describe("An ISO 8601 date or time, or an age such as '24h'.");
const filter = {
  user: name.optional().describe('Whose data it was: the id of a user of your tenant.'),
  actor: name.optional().describe('Who acted: the id of a user of your tenant.'),
  words: name.optional().describe('Text in the action, object or verdict.'),
  since: time,
  until: time,
  arguments: flag.optional().describe("Adds each call's arguments, masked."),
};

const auditRecord = z.looseObject({
  id: z.string(),
  at: z.string(),
  action: z.string(),
  object: z.string(),
  verdict: z.string(),
});

/** A query names users by their ids alone. */
const inTenant = <Query extends { user?: string; actor?: string }>(
  { user, actor, ...rest }: Query,
  { tenant }: User,
) => ({
  ...rest,
  ...(user && { user: { id: user, tenant } }),
  ...(actor && { actor: { id: actor, tenant } }),
});

const EXPORT_TYPES = { jsonl: 'application/jsonl', csv: 'text/csv' };

export const auditRoutes = [
  route({
    name: 'audit.records',
    method: 'GET',
    path: '/v1/audit',
    summary: "Your tenant's audit records, oldest first within each session, up to `limit`.",
    permission: 'audit:read',
    query: { ...filter, limit: z.coerce.number().int().min(1).max(10_000).optional().describe('1,000 by default.') },
    response: z.array(auditRecord),
    async handle({ harness, user, query: { limit = 1000, ...rest } }) {
      const records = harness.audit.records(inTenant(rest, user));
      const found = [];
      for await (const record of records) if (found.push(record) === limit) break;
      return found;
    },
  }),
  route({
    name: 'audit.latest',
    method: 'GET',
    path: '/v1/audit/latest',
    summary: "A page of your tenant's audit records, newest first.",
    permission: 'audit:read',
    query: {
      ...filter,
      limit: z.coerce.number().int().min(1).max(1000).optional().describe('100 by default.'),
      before: name.optional().describe('The `next` of the page before.'),
    },
    response: z.object({
      records: z.array(auditRecord),
      next: z.string().optional().describe('Absent at the end. Even an empty page may have one.'),
    }),
    handle: ({ harness, user, query }) => harness.audit.latest(inTenant(query, user)),
  }),
  route({
    name: 'audit.export',
    method: 'GET',
    path: '/v1/audit/export',
    summary: "All of your tenant's audit records, as JSON Lines or CSV.",
    permission: 'audit:read',
    query: {
      ...filter,
      format: z.enum(['jsonl', 'csv']).optional(),
      order: z.enum(['journal', 'time']).optional().describe('With `time`, newest first, as in `/v1/audit/latest`.'),
    },
    produces: Object.values(EXPORT_TYPES),
    async handle({ harness, user, query: { format = 'jsonl', ...rest } }) {
      const lines = harness.audit.export({ ...inTenant(rest, user), format });
      const source = lines[Symbol.asyncIterator]();
      // A wrong filter shows at the first line, while a status can still tell it.
      const first = await source.next();
      async function* all(): AsyncGenerator<string> {
        if (first.done) return;
        yield first.value;
        yield* { [Symbol.asyncIterator]: () => source };
      }
      return new Response(textStream(all()), {
        headers: { 'content-type': `${EXPORT_TYPES[format]}; charset=utf-8`, 'cache-control': 'no-store' },
      });
    },
  }),
  route({
    name: 'audit.verify',
    method: 'GET',
    path: '/v1/audit/verify',
    summary: 'Check that nothing in the store was changed or removed.',
    permission: 'audit:verify',
    query: {
      full: flag.optional().describe('Also reads what an earlier check has verified.'),
      part: name.optional().describe("Only this share of the journals, such as '2/4'."),
    },
    response: z.looseObject({ ok: z.boolean(), problems: z.array(z.unknown()) }),
    handle: ({ harness, query }) => harness.audit.verify(query),
  }),
  route({
    name: 'erase',
    method: 'DELETE',
    path: '/v1/users/:id',
    summary: 'Erase a user of your tenant, with all that is theirs.',
    permission: 'users:erase',
    params: { id: name },
    response: z.object({ journals: z.int() }),
    handle: ({ harness, user: { tenant }, params: { id } }) => harness.erase({ id, tenant }),
  }),
];
