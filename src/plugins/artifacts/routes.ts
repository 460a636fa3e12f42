import * as z from 'zod';
import { routeWith } from '../../kernel/plugin/route.ts';
import { artifact, name, ownedBy, ownerId } from '../../kernel/plugin/schemas.ts';
import type { ArtifactsApi } from './api.ts';

const route = routeWith<{ artifacts: ArtifactsApi }>();

/** RFC 8187 leaves fewer characters bare than `encodeURIComponent` does. */
const encodeName = (text: string): string =>
  encodeURIComponent(text.toWellFormed()).replaceAll(/['()*]/g, (char) => `%${char.charCodeAt(0).toString(16)}`);

export const artifactRoutes = [
  route({
    name: 'artifacts.list',
    method: 'GET',
    path: '/v1/artifacts',
    summary: "List a session's files, newest first.",
    query: { session: name, user: ownerId.optional() },
    response: z.array(artifact),
    inSession: true,
    handle: ({ harness, user, query }) =>
      harness.artifacts.list({ session: query.session, ...ownedBy(user, query.user) }),
  }),
  route({
    name: 'artifacts.get',
    method: 'GET',
    path: '/v1/artifacts/:id',
    summary: "Download one of your files or, with `sessions:read`, another user's.",
    params: { id: name },
    query: { user: ownerId.optional() },
    produces: ['*/*'],
    inSession: true,
    async handle({ harness, user, query, params: { id } }) {
      const file = await harness.artifacts.get(id, ownedBy(user, query.user));
      // A model or a user made this file, so it must never run as a page of this origin.
      return new Response(file.data as Uint8Array<ArrayBuffer>, {
        headers: {
          'content-type': /^[\w.+-]+\/[\w.+-]+$/.test(file.mediaType) ? file.mediaType : 'application/octet-stream',
          'content-disposition': `attachment; filename*=UTF-8''${encodeName(file.name)}`,
          'content-security-policy': "sandbox; default-src 'none'",
          'x-content-type-options': 'nosniff',
          'cache-control': 'no-store',
        },
      });
    },
  }),
];
