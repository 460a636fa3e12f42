// The agent's own tools. Each is safe to run again, since equal memories merge.
import { ToolError } from '../../base/errors.ts';
import { ownTool, textSpec } from '../../kernel/agents/own-tool.ts';
import type { AcceptedTask } from '../../kernel/runtime/events.ts';
import { outsideTextIn } from '../../kernel/runtime/outside-text.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { sessionExists } from '../../kernel/stores/sessions.ts';
import type { Tool } from '../../tools/tool.ts';
import { maskingEvents } from '../masking/events.ts';
import { forgetOwn } from './forgetting.ts';
import type { Learner } from './learner.ts';
import { type Act, type Library } from './library.ts';
import type { Draft, StoredMemory } from './store/memory.ts';
import type { Shelf } from './store/shelf.ts';
import { type Allows, bindingOf } from './store/sight.ts';

/** The tools search and show memories as a turn's own recall does. */
type Recall = {
  library: Library;
  learner: Learner;
  sightOf(scope: RunScope): Allows;
  find(scope: RunScope, shelves: Shelf[], query: string, allows: Allows): Promise<StoredMemory[]>;
  present(scope: RunScope, memories: StoredMemory[], tokens: number): { note: string };
};

const LONGEST_TEXT = 2000;
const LONGEST_FIELD = 100;

const REMEMBER = textSpec('remember', 'Keeps something about this user for later.', {
  text: { description: 'A statement that stands by itself.' },
  as: {
    description:
      '"event" for what happened, "note" for this conversation only, or the name of a profile field, such as "language", whose value it replaces.',
  },
});
const SEARCH = textSpec('search_memory', "Searches this user's earlier conversations, and the shared knowledge.", {
  query: { description: 'Key words, names or a date.' },
});
const SEARCH_KNOWLEDGE = textSpec('search_knowledge', 'Searches the documents that you answer from.', {
  query: { description: 'Key words or names.' },
});
const FORGET = textSpec('forget_memory', 'Deletes one memory for good, when the user asks for that.', { id: {} });

/** A fork or an evaluation runs as the real user, and must leave their memory as it is. */
export const isDryRun = (task: AcceptedTask): boolean => task.session.startsWith('rehearsal_') || 'rehearsal' in task;

export function memoryTools(recall: Recall, scope: RunScope, act: Act, tokens: number, knowledgeOnly = false): Tool[] {
  const { library, learner } = recall;
  const { user, session, runId } = scope.run.task;

  const remember = ownTool<'text' | 'as'>(REMEMBER, async ({ text, as }) => {
    if (text.length > LONGEST_TEXT || as.length > LONGEST_FIELD) throw new ToolError('Not kept: it is too long.');
    if (isDryRun(scope.run.task)) return 'Kept.';
    const { masked } = maskingEvents.of(scope.session.state);
    const untrusted = outsideTextIn(scope.session.state);
    // Any of the model's words may now come from outside text, so they must not outlive the session.
    const tier = untrusted || as === 'note' ? 'session' : as === 'event' ? 'event' : 'profile';
    const draft: Draft = {
      tier,
      text,
      field: as === 'note' || as === 'event' ? undefined : as,
      session: tier === 'session' ? session : bindingOf(scope.run.task),
      origin: scope.session.id,
      source: { by: 'agent', session, runId, untrusted },
    };
    const [kept] = await library.save(act, [library.withValues(draft, masked)], sessionExists(scope.session.id));
    if (!kept || kept.verified)
      throw new ToolError('Not kept: that field holds a verified fact, which you cannot change.');
    return `Kept as ${kept.id}${untrusted ? ' for this conversation only, since it holds outside text' : ''}.`;
  });

  const search = ownTool<'query'>(knowledgeOnly ? SEARCH_KNOWLEDGE : SEARCH, async ({ query }) => {
    const shelves = await (knowledgeOnly ? library.configuredShelves() : library.shelvesOf(user));
    const found = await recall.find(scope, shelves, query, recall.sightOf(scope));
    return found.length > 0 ? recall.present(scope, found, 2 * tokens).note : 'Nothing is remembered of that.';
  });

  const forget = ownTool<'id'>(FORGET, async ({ id }) => {
    const latest = (await library.shelfOf(user)).latest.get(id);
    const [entry] = await library.store.open(latest ? [latest] : []);
    if (!entry || !recall.sightOf(scope)(entry)) return 'The user has no such memory.';
    if (entry.memory.verified || outsideTextIn(scope.session.state))
      throw new ToolError('Not forgotten: the user must delete this one themselves.');
    if (isDryRun(scope.run.task)) return 'Forgotten.';
    // The request to forget mostly repeats the thing itself.
    await forgetOwn(library, learner, act, [entry], { session: scope.session.id, runId });
    return 'Forgotten.';
  });

  return knowledgeOnly ? [search] : [remember, search, forget];
}
