import * as z from 'zod';
import { textStream } from '../../base/sse.ts';
import { routeWith } from '../../kernel/plugin/route.ts';
import { flag, name } from '../../kernel/plugin/schemas.ts';
import type { AuditMembers } from './api.ts';

const route = routeWith<AuditMembers>();

const time = name.optional().describe("An ISO 8601 date or time, or an age such as '24h'.");
const filter = {
  user: name.optional().describe('The id of a user of your tenant.'),
  since: time,
  until: time,
  arguments: flag.optional().describe("Adds each call's arguments, masked."),
};

const EXPORT_TYPES = { jsonl: 'application/jsonl', csv: 'text/csv' };

export const auditRoutes = [
  route({
    name: 'audit.records',
    method: 'GET',
    path: '/v1/audit',
    summary: "Your tenant's audit records, oldest first within each session, up to `limit`.",
    permission: 'audit:read',
    query: { ...filter, limit: z.coerce.number().int().min(1).max(10_000).optional().describe('1,000 by default.') },
    response: z.array(
      z.looseObject({ id: z.string(), at: z.string(), action: z.string(), object: z.string(), verdict: z.string() }),
    ),
    async handle({ harness, user: { tenant }, query: { user, limit = 1000, ...rest } }) {
      const records = harness.audit.records({ ...rest, ...(user && { user: { id: user, tenant } }) });
      const found = [];
      for await (const record of records) if (found.push(record) === limit) break;
      return found;
    },
  }),
  route({
    name: 'audit.export',
    method: 'GET',
    path: '/v1/audit/export',
    summary: "All of your tenant's audit records, as JSON Lines or CSV.",
    permission: 'audit:read',
    query: { ...filter, format: z.enum(['jsonl', 'csv']).optional() },
    produces: Object.values(EXPORT_TYPES),
    async handle({ harness, user: { tenant }, query: { user, format = 'jsonl', ...rest } }) {
      const lines = harness.audit.export({ ...rest, format, ...(user && { user: { id: user, tenant } }) });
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
