// The server about itself, and about the caller.
import * as z from 'zod';
import { HttpError } from '../../../kernel/plugin/http-error.ts';
import { identity } from '../../../kernel/plugin/schemas.ts';
import { sql } from '../../../kernel/stores/sql.ts';
import { openRoute, route } from '../route.ts';

const ok = z.object({ status: z.literal('ok') });

export const statusRoutes = [
  openRoute({
    name: 'health',
    method: 'GET',
    path: '/healthz',
    summary: 'The process is alive.',
    response: ok,
    handle: () => ({ status: 'ok' }),
  }),
  openRoute({
    name: 'ready',
    method: 'GET',
    path: '/readyz',
    summary: 'The store answers, and the server is not stopping.',
    response: ok,
    async handle({ server: { host, isDraining } }) {
      if (isDraining) throw new HttpError(503, 'draining', 'This server is stopping.', 'Use another.');
      await host.runtime.operate(() => host.database.query(sql`SELECT 1`));
      return { status: 'ok' };
    },
  }),
  route({
    name: 'me',
    method: 'GET',
    path: '/v1/me',
    summary: 'Who you are, and what your roles permit.',
    response: identity.extend({
      roles: z.array(z.string()),
      permissions: z.array(z.string()).describe('`*` is a wildcard.'),
      session: z.string().optional(),
    }),
    inSession: true,
    handle({ user: { id, tenant, roles = [] }, session, server }) {
      const permissions = new Set(roles.flatMap((role) => server.deployment.roles.get(role) ?? []));
      return { id, tenant, roles, permissions: [...permissions], session };
    },
  }),
];
