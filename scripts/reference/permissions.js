import { PERMISSIONS } from '../../src/base/permissions.ts';
import { page, table } from './markdown.js';

export const permissionsPage = () =>
  page(
    'Permissions',
    "Grant these under `roles`, beside the ones that your own tools name. Each holds within the user's tenant, and users need none for their own runs and sessions.",
    table(
      ['Permission', 'Lets a user'],
      Object.entries(PERMISSIONS).map(([name, meaning]) => [`\`${name}\``, meaning]),
    ),
  );
