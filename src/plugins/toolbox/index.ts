import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { configError } from '../../base/config/source.ts';
import { suggest } from '../../base/spelling.ts';
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import type { Embedder } from '../../models/embedder.ts';
import { hideProject } from '../../sandbox/secrets.ts';
import type { ToolSearch } from '../../tools/search/search.ts';
import type { Masker } from '../masking/masker.ts';
import { toolsApi } from './api.ts';
import { forgettingReads } from './caches.ts';
import { toolboxEvents } from './events.ts';
import { DEFAULT_SEARCH, offering, type SearchPolicy } from './offer.ts';
import { keepCurrent, warnOf } from './reload.ts';
import { routeCalls } from './routing.ts';
import { tables } from './tables.ts';
import { takingTurns } from './turns.ts';

const searchRule = z.strictObject({
  /** With more tools than this, the model searches for them. 40 by default. */
  above: field.count.optional(),
  /**
   * How many one search finds. 8 by default. Up to 40 stay on offer, and each new one costs a miss of the provider's
   * prefix cache.
   */
  limit: field.number('a whole number from 1 to 40', (it) => Number.isInteger(it) && it >= 1 && it <= 40).optional(),
  /** Tools that are offered without a search. */
  always: field.listOf(field.name).optional(),
});

export const toolboxPlugin = definePlugin({
  name: 'toolbox',
  routes: async () => (await import('./routes.ts')).toolRoutes,
  tables,
  config: {
    /**
     * `false` leaves changed declaration files alone until `harness.tools.reload()`. Modules and OpenAPI documents are
     * not watched.
     */
    reloadTools: field.flag.optional(),
  },
  agentConfig: {
    /**
     * With more than `above` tools (40), the model is offered a search, the `limit` (8) tools that each search finds,
     * and those in `always`. `true` searches among any number, and `false` never.
     */
    toolSearch: field.flagOr(searchRule).optional(),
  },
  events: toolboxEvents,
  commands: () => import('./commands.ts'),
  configure({ config, agents, deployment }, { masker, embedder }: { masker?: Masker; embedder?: Embedder }) {
    const { tools, source } = deployment;
    const policies = new Map<string, SearchPolicy>();
    for (const [name, { toolSearch = {} }] of agents) {
      const given = typeof toolSearch === 'boolean' ? { above: toolSearch ? 0 : Infinity } : toolSearch;
      const {
        above = DEFAULT_SEARCH.above,
        limit = DEFAULT_SEARCH.limit,
        always = [],
      } = given as Partial<SearchPolicy>;
      const stray = always.find((pattern) => tools.select([pattern]).length === 0);
      if (stray) {
        const problem = `agents.${name} always offers "${stray}", which matches no tool.`;
        throw configError(source, ['agents', name, 'toolSearch', 'always'], problem, suggest(stray, tools.names()));
      }
      // A provider refuses a request that demands a tool which it does not offer.
      const choice = deployment.agents.get(name)?.settings.toolChoice;
      policies.set(name, { above, limit, always: typeof choice === 'object' ? [...always, choice.name] : always });
    }

    return {
      provides: { embedder },
      start(host) {
        const showProject = hideProject(deployment.store, source.folder);
        warnOf(tools.all, host.deployment);
        const watcher = keepCurrent(host, config.reloadTools ?? true);
        let searching: Promise<ToolSearch> | undefined;
        const search = (): Promise<ToolSearch> =>
          (searching ??= import('../../tools/search/search.ts').then(
            (loaded) => new loaded.ToolSearch(tools, embedder, tools.log),
          ));

        return {
          middleware: {
            tools: offering((agent) => policies.get(agent) ?? DEFAULT_SEARCH, search),
            ask: routeCalls,
            ...takingTurns(),
            ...forgettingReads(tools, () => host.runtime.services.journal.keyring),
          },
          toolTags: async (name) => (await import('./probes.ts')).probedTags(host, name),
          api: (viewer) => ({ tools: toolsApi({ host, masker, search, reload: watcher.reload }, viewer) }),
          close() {
            watcher.stop();
            showProject();
          },
        };
      },
    };
  },
});
