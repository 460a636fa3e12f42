// A run that is rated good leaves a lesson, which other users' turns will read.
import type { User } from '../../base/identity.ts';
import { toText } from '../../base/json.ts';
import type { Actor } from '../../kernel/runtime/audit-entry.ts';
import { outsideTextIn } from '../../kernel/runtime/outside-text.ts';
import { runNotFound } from '../../kernel/runtime/records.ts';
import { sessionExists } from '../../kernel/stores/sessions.ts';
import { maskingEvents } from '../masking/events.ts';
import { askAbout } from './distil.ts';
import { invalid } from './requests.ts';
import { LESSON } from './store/extraction.ts';
import { isGeneral } from './store/lesson.ts';
import type { Turns } from './turns.ts';

export async function rate({ library, learner }: Turns, viewer: User | undefined, runId: string, isGood: boolean) {
  const { runtime, journal } = library.host;
  const { records, addresses } = runtime;
  const who: Actor = viewer ?? 'operator';
  const stored = await records.findRun(runId, viewer && { tenant: addresses.tenant(viewer.tenant) });
  if (!stored) throw runNotFound(runId);
  const { user, agent = '', status, input, text: answer } = await records.openRun(stored);
  const id = `mem_${journal.keyring.pseudonym('lesson', runId).slice(0, 12)}`;
  if (!learner.byAgent.get(agent)?.lessons)
    throw invalid('The run is not of an agent that learns lessons.', 'Give the agent `memory: { lessons: true }`.');
  if (!isGood) return library.remove({ who, user }, [id], true).then(() => undefined);
  const state = await records.state(stored.session);
  if (status !== 'completed' || !state || outsideTextIn(state)) return undefined;
  const guards = maskingEvents.of(state);

  const tools = (await records.events(stored)).flatMap((event) => (event.type === 'tool.started' ? event.tool : []));
  const task = toText(input);
  const parts = { task, tools: tools.join(', '), answer };
  const text = (await askAbout(library, { user, agent, runId, guards }, LESSON, parts)).trim();
  const { entries, entities } = await library.shelfOf(user);
  const profile = await library.store.open(entries.filter(({ card }) => card.scope.tier === 'profile'));
  const personal = [
    user.id,
    ...profile.map(({ memory }) => memory.text),
    ...entities.keys().filter((name) => name !== 'user'),
    ...guards.masked.map(({ value }) => value),
  ];
  if (!isGeneral(text, { task, answer, personal })) return undefined;
  // With its origin, it goes when that session is deleted or its user is erased.
  const draft = { id, tier: 'lesson', agent, text, origin: stored.session, source: { by: 'extraction' } } as const;
  const [lesson] = await library.save({ who, user }, [draft], sessionExists(stored.session));
  await library.meaning?.embed(await library.shelfOf(user, true));
  return lesson && library.show(lesson);
}
