// A delegate's answer brings its marks along. Each delegate has marks of its own, so that its parent can cite them too.
import type { AcceptedTask, Child } from '../../kernel/runtime/events.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { citationEvents } from './events.ts';

type CitingTask = AcceptedTask & { markPrefix?: string };

const prefixOf = ({ markPrefix = '' }: CitingTask): string => markPrefix;

/** The mark of the passage that is given after `before` others that are about to be: `S1`, or `D2S1` in a second delegate. */
export const nextMark = ({ run, session }: RunScope, before: number): string =>
  `${prefixOf(run.task)}S${citationEvents.of(session.state).given.size + before + 1}`;

export function setMarksApart({ run, session }: RunScope, child: CitingTask): void {
  child.markPrefix = `${prefixOf(run.task)}D${session.state.childSessions.indexOf(child.session) + 1}`;
}

export async function adoptSources(scope: RunScope, { sessionId }: Child): Promise<void> {
  if (scope.run.task.kind !== 'agent') return;
  const child = await scope.services.records.state(sessionId);
  const sources = (child ? citationEvents.of(child).cited : []).flatMap(({ mark, ...source }) =>
    mark ? [{ mark, ...source }] : [],
  );
  if (sources.length > 0) citationEvents.append(scope, { type: 'sources.given', sources });
}
