// Totals of runs, tokens and cost. They are written in the commit that ends a run.
import type { User } from '../../base/identity.ts';
import { definePlugin, type Host, perHost } from '../../kernel/plugin/plugin.ts';
import { Books } from './books.ts';
import { usageEvents } from './events.ts';
import type { UsageMembers } from './members.ts';

const CATCH_UP_EVERY_MS = 3_600_000;

export type UsageProvides = {
  booksOf(this: void, host: Host): Books;
  refuseIfElsewhere(this: void, host: Host, user: User): Promise<void>;
};

export const usagePlugin = definePlugin({
  name: 'usage',
  events: usageEvents,
  routes: async () => (await import('./routes.ts')).usageRoutes,
  commands: () => import('./commands.ts'),
  configure() {
    const booksOf = perHost((host) => new Books(host));
    const provides: UsageProvides = {
      booksOf,
      refuseIfElsewhere: async (host, user) =>
        (await import('./tenants.ts')).refuseIfElsewhere(host, booksOf(host), user),
    };
    return {
      provides,
      start(host) {
        const books = booksOf(host);
        return {
          middleware: {
            observe: (session, event) => void session.bookings.push(...books.rowsAfter(session.state, event)),
            beforeDelete: (session) => books.catchUp({ session }),
            async *exportUser(user) {
              const { totalsBy } = await import('./report.ts');
              const owner = host.runtime.addresses.owner(user);
              yield {
                path: 'usage.json',
                json: await totalsBy(host, books, ['day', 'agent', 'model', 'user'], { owner }),
              };
            },
          },
          api: (viewer): UsageMembers => ({
            usage: (filter = {}) =>
              host.runtime.operate(async () => (await import('./report.ts')).usage(host, books, filter, viewer)),
          }),
          jobs: [{ name: 'usage-backlog', everyMs: CATCH_UP_EVERY_MS, run: ({ signal }) => books.catchUp({}, signal) }],
        };
      },
    };
  },
});
