// Evals and forks stay out of the list of waits, and out of a user's lists, unless their session or run is asked for.
import type { User } from '../../base/identity.ts';
import type { KernelApi } from '../../kernel/api/harness.ts';
import { DEFAULT_PAGE, type ListFilter } from '../../kernel/api/lists.ts';
import { isDryRun } from '../../kernel/runtime/dry-runs.ts';

type Filter = ListFilter & { session?: string; runId?: string };

const SKIPPING_PAGE = 200;

function withoutDryRuns<Item extends { id: string; session: string }, Given extends Filter>(
  list: (filter?: Given) => Promise<Item[]>,
) {
  return async (filter?: Given): Promise<Item[]> => {
    let page = await list(filter);
    if ((filter?.session ?? filter?.runId) !== undefined) return page;
    const wanted = filter?.limit ?? DEFAULT_PAGE;
    const shown: Item[] = [];
    for (let limit = wanted; ;) {
      shown.push(...page.filter((item) => !isDryRun(item)));
      if (shown.length >= wanted || page.length < limit) return shown.slice(0, wanted);
      limit = Math.max(wanted, SKIPPING_PAGE);
      page = await list({ ...filter, limit, before: page.at(-1)?.id } as Given);
    }
  };
}

export const hideDryRuns = (viewer: User | undefined, { runs, waits, sessions }: KernelApi): Partial<KernelApi> => ({
  waits: { ...waits, list: withoutDryRuns(waits.list.bind(waits)) },
  ...(viewer && {
    runs: { ...runs, list: withoutDryRuns(runs.list.bind(runs)) },
    sessions: { ...sessions, list: withoutDryRuns(sessions.list.bind(sessions)) },
  }),
});
