// What the inbox and the sessions page read. All that staff do there goes through the public routes.
import * as z from 'zod';
import { flag, name, waitKind } from '../../../kernel/plugin/schemas.ts';
import { route } from '../../server/route.ts';
import { caseOf } from './case.ts';
import { heldPage } from './holds.ts';
import { queuePage } from './queue.ts';
import { nextPulse } from './watch.ts';

const filter = { kind: waitKind.optional(), user: name.optional() };
const held = { by: z.enum(['me', 'anyone']), user: name.optional(), limit: z.coerce.number().int().min(1).max(10_000) };
const caseName = z.union([z.strictObject({ wait: name }), z.strictObject({ user: name, session: name })]);

export const deskRoutes = [
  route({
    method: 'GET',
    path: '/desk/queue',
    summary: 'A page of the open waits, oldest first.',
    unlisted: true,
    query: { ...filter, forks: flag.optional(), before: name.optional() },
    response: z.looseObject({}),
    handle: ({ server: { host }, user, query }) => host.runtime.operate(() => queuePage(host.runtime, user, query)),
  }),
  route({
    method: 'GET',
    path: '/desk/held',
    summary: 'The conversations that staff have taken over, oldest first.',
    unlisted: true,
    query: held,
    response: z.looseObject({}),
    handle: ({ server: { host }, user, query }) => host.runtime.operate(() => heldPage(host.runtime, user, query)),
  }),
  route({
    method: 'POST',
    path: '/desk/case',
    summary: 'A wait or a conversation, with what the caller may do about it.',
    unlisted: true,
    body: caseName,
    response: z.looseObject({}),
    handle: ({ server: { host }, user, body }) => host.runtime.operate(() => caseOf(host.runtime, user, body)),
  }),
  route({
    method: 'POST',
    path: '/desk/watch',
    summary: 'Answers when the queue, the case or who is looking has changed.',
    unlisted: true,
    body: z.strictObject({
      tab: z.string().max(40),
      queue: z.strictObject({ ...filter, forks: z.boolean().optional(), shown: z.int().min(0) }).optional(),
      held: z.strictObject(held).optional(),
      case: caseName.optional(),
      seen: name.optional(),
    }),
    response: z.looseObject({}),
    handle({ server, user, body, request }) {
      server.admission.checkRoom(user);
      return server.admission.during(user, () => nextPulse(server, user, body, request.signal));
    },
  }),
];
