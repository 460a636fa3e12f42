import { routeWith } from '../../kernel/plugin/route.ts';
import { name } from '../../kernel/plugin/schemas.ts';
import type { ExportMembers } from './members.ts';

export const exportRoutes = [
  routeWith<ExportMembers>()({
    name: 'users.export',
    method: 'GET',
    path: '/v1/users/:id/export',
    summary: 'Download all the data of a user of your tenant, as a zip.',
    permission: 'users:export',
    params: { id: name },
    produces: ['*/*'],
    handle: async ({ harness, user: { tenant }, params: { id } }) =>
      new Response((await harness.export({ id, tenant })) as Uint8Array<ArrayBuffer>, {
        headers: {
          'content-type': 'application/zip',
          'content-disposition': 'attachment; filename=export.zip',
          'cache-control': 'no-store',
        },
      }),
  }),
];
