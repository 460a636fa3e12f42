import * as z from 'zod';
import { LongreinError } from '../../../base/errors.ts';
import { HttpError } from '../../../kernel/plugin/http-error.ts';
import { name } from '../../../kernel/plugin/schemas.ts';
import { outsideSession } from '../auth/one-session.ts';
import { requirePermission } from '../auth/sign-in.ts';
import { badRequest } from '../input.ts';
import { route } from '../route.ts';

const REVOKE_TOKENS = 'tokens:revoke';

/** A 401 would say that the caller's own token was refused. */
function asBadRequest(error: unknown): never {
  throw error instanceof HttpError && error.status === 401 ? badRequest(error.problem, 'It needs no revoking.') : error;
}

export const tokenRoutes = [
  route({
    name: 'revoke',
    method: 'POST',
    path: '/v1/revocations',
    summary: "Revoke one token, or all of a user's. Those of another user of your tenant need `tokens:revoke`.",
    body: z.strictObject({
      token: z.string().max(16_384).optional(),
      user: name.optional().describe('The id of a user of your tenant.'),
    }),
    inSession: true,
    async handle({ server, user, session, body: { token, user: id } }) {
      const holder =
        token === undefined
          ? { id: id ?? user.id, tenant: user.tenant, session: undefined }
          : await server.tokens.holderOf(token).catch(asBadRequest);
      const refuse = (error: LongreinError) => server.refuse(user, 'token.revoke', 'a token', error);
      if (session !== undefined && holder.session !== session) await refuse(outsideSession());
      if (holder.tenant !== user.tenant)
        await refuse(new LongreinError('forbidden', "The token is another tenant's.", 'Have their admin revoke it.'));
      if (holder.id !== user.id) await requirePermission(server, user, REVOKE_TOKENS, 'a token');
      await server.tokens.revoke({ token, user: id === undefined ? undefined : { id, tenant: user.tenant } }, user);
    },
  }),
];
