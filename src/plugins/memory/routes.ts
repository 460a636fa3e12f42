import * as z from 'zod';
import { routeWith } from '../../kernel/plugin/route.ts';
import { flag, ownedBy, ownerId } from '../../kernel/plugin/schemas.ts';
import type { MemoryApi } from './api.ts';
import * as requests from './requests.ts';

const route = routeWith<{ memory: MemoryApi }>();

const params = { id: requests.name };
const place = { shared: flag.optional() };

const memory = z
  .looseObject({
    id: z.string(),
    version: z.int(),
    tier: z.string(),
    text: z.string(),
    at: z.string(),
    recordedAt: z.string(),
    source: z.looseObject({ by: z.string() }),
  })
  .meta({ id: 'Memory' });
const forgotten = z.object({ forgotten: z.int() });

export const memoryRoutes = [
  route({
    name: 'memory.list',
    method: 'GET',
    path: '/v1/memory',
    summary: "List your memories or, with `sessions:read`, another user's, newest first.",
    query: { ...requests.listing.shape, user: ownerId.optional() },
    response: z.array(memory),
    handle: ({ harness, user, query: { user: id, ...rest } }) => harness.memory.list({ ...rest, ...ownedBy(user, id) }),
  }),
  route({
    name: 'memory.add',
    method: 'POST',
    path: '/v1/memory',
    summary: 'Add a memory. Shared knowledge needs `memory:share`.',
    body: requests.newMemory,
    response: memory,
    handle: ({ harness, body }) => harness.memory.add(body),
  }),
  route({
    name: 'memory.search',
    method: 'POST',
    path: '/v1/memory/search',
    positional: 'query',
    summary: "Search your memories and the knowledge that your roles may read. Another user's need `sessions:read`.",
    body: requests.filter.extend({ query: requests.statement, user: ownerId.optional() }),
    response: z.array(memory.extend({ score: z.number() })),
    handle: ({ harness, user, body: { query, user: id, ...filter } }) =>
      harness.memory.search(query, { ...filter, ...ownedBy(user, id) }),
  }),
  route({
    name: 'memory.graph',
    method: 'POST',
    path: '/v1/memory/graph',
    summary: 'Follow the dated relations of an entity.',
    body: requests.way.extend({ user: ownerId.optional() }),
    response: z.array(z.object({ from: z.string(), type: z.string(), to: z.string(), hops: z.int(), memory })),
    handle: ({ harness, user, body: { user: id, ...way } }) => harness.memory.graph({ ...way, ...ownedBy(user, id) }),
  }),
  route({
    name: 'memory.forget',
    method: 'POST',
    path: '/v1/memory/forget',
    summary: 'Delete one of your memories, a field of your profile, or all.',
    body: requests.forgetting,
    response: forgotten,
    handle: ({ harness, body }) => harness.memory.forget(body),
  }),
  route({
    name: 'memory.export',
    method: 'GET',
    path: '/v1/memory/export',
    summary: 'Export every version of your memories as JSON-LD.',
    produces: ['application/ld+json'],
    handle: async ({ harness }) =>
      new Response(JSON.stringify(await harness.memory.export()), {
        headers: { 'content-type': 'application/ld+json' },
      }),
  }),
  route({
    name: 'memory.history',
    method: 'GET',
    path: '/v1/memory/:id',
    summary: "Read a memory's versions, oldest first.",
    params,
    query: place,
    response: z.array(memory),
    handle: (given) => given.harness.memory.history(given.params.id, given.query),
  }),
  route({
    name: 'memory.correct',
    method: 'PATCH',
    path: '/v1/memory/:id',
    summary: 'Correct a memory.',
    params,
    body: requests.correction,
    response: memory,
    handle: (given) => given.harness.memory.correct(given.params.id, given.body),
  }),
  route({
    name: 'memory.delete',
    method: 'DELETE',
    path: '/v1/memory/:id',
    summary: 'Delete a memory with all its versions.',
    params,
    query: { ...place, version: requests.forgetting.shape.version },
    response: forgotten,
    handle: (given) => given.harness.memory.forget(given.params.id, given.query),
  }),
];
