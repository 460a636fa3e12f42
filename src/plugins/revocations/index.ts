import { definePlugin, perHost } from '../../kernel/plugin/plugin.ts';
import { Revocations } from './revocations.ts';
import { tables } from './tables.ts';

export const revocationsPlugin = definePlugin({
  name: 'revocations',
  tables,
  configure() {
    const revocationsOf = perHost((host) => new Revocations(host));
    return {
      provides: { revocationsOf },
      start: (host) => ({ middleware: { forgetUser: (owner) => revocationsOf(host).revokeOwner(owner) } }),
    };
  },
});
