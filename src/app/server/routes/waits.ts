import * as z from 'zod';
import { json } from '../../../kernel/plugin/route.ts';
import { flag, name, page, run, wait, waitKind } from '../../../kernel/plugin/schemas.ts';
import { readCallbackToken } from '../../../kernel/runtime/call/parking.ts';
import type { Decision } from '../../../kernel/runtime/run.ts';
import { invalidToken } from '../auth/claims.ts';
import { openRoute, route } from '../route.ts';
import { PREFER, prefersAsync } from './runs.ts';

const note = z.string().max(10_000).optional();
const version = z.int().optional().describe("The wait's `version` as the person saw it. A stale one is refused.");

export const decision = z
  .discriminatedUnion('action', [
    z.strictObject({ action: z.literal('approve'), args: z.unknown().optional(), note, version }),
    z.strictObject({ action: z.enum(['deny', 'retry', 'withdraw']), note, version }),
    z.strictObject({ action: z.literal('resolve'), result: z.unknown(), note, version }),
  ])
  .meta({ id: 'Decision' });

export type DecisionBody = z.input<typeof decision>;

export const waitRoutes = [
  route({
    name: 'waits.list',
    method: 'GET',
    path: '/v1/waits',
    summary: 'List your open waits. With `waits:decide`, those of your tenant.',
    query: {
      ...page,
      session: name.optional(),
      runId: name.optional(),
      kind: waitKind.optional(),
      decidable: flag.optional().describe('Leaves out timers.'),
      order: z.enum(['newest', 'oldest']).optional(),
    },
    response: z.array(wait),
    inSession: true,
    handle: ({ harness, query }) => harness.waits.list(query),
  }),
  route({
    name: 'waits.get',
    method: 'GET',
    path: '/v1/waits/:id',
    summary: 'Read a wait. A closed one says who closed it, and what became of its call.',
    params: { id: name },
    response: wait,
    inSession: true,
    handle: ({ harness, params: { id } }) => harness.waits.get(id),
  }),
  route({
    name: 'decide',
    method: 'POST',
    path: '/v1/waits/:id',
    summary: 'Decide a wait. Answers when its run ends or waits again.',
    params: { id: name },
    headers: PREFER,
    body: decision,
    response: run,
    inSession: true,
    // Never refused for want of room: deciding is how a backlog is cleared.
    async handle({ harness, user, params: { id }, body, request, server }) {
      if (!prefersAsync(request)) return server.admission.during(user, () => harness.decide(id, body as Decision));
      return json(await harness.decide(id, { ...(body as Decision), drive: false }), { status: 202 });
    },
  }),
  openRoute({
    name: 'callback',
    method: 'POST',
    path: '/v1/callbacks/:token',
    summary: "Settle a call that returned `later()`. The call's own token is the only sign-in.",
    params: { token: name },
    keepsDigits: true,
    body: z.union([z.strictObject({ error: z.string() }), z.strictObject({ result: z.unknown() })]),
    response: z.object({ accepted: z.boolean().describe('False if the call had been settled before.') }),
    async handle({ server, params: { token }, body }) {
      // Anybody can reach this route, so wrong tokens get only the bounded record of refused sign-ins.
      if (!readCallbackToken(server.host.journal.keyring, token)) {
        const error = invalidToken('it is no callback token of this store', 'Send `call.callbackToken` back whole.');
        await server.recordRefusedToken(error.problem);
        throw error;
      }
      // The sender is not the run's user, so it is shown nothing of the run.
      const { accepted } = await server.host.harness().callback(token, { ...body, drive: false });
      return { accepted };
    },
  }),
];
