// Text that neither the user nor the config wrote, and that may therefore try to steer the model.
import type { Answer, Question } from './middleware.ts';
import type { RunScope } from './scope.ts';
import type { SessionState } from './state.ts';

export const ATTACHMENT = 'an attachment';

const runningIn = ({ run }: SessionState): string[] =>
  run?.calls.flatMap(({ id, phase }) => (phase === 'started' ? id : [])) ?? [];

/**
 * Marks the session as holding outside text, if `source` names what brought it. The results of `calls` are then outside
 * text too. Where it is not known which call has read it, that goes for all that are running.
 */
export function distrust({ session }: RunScope, source: string | undefined, calls?: string[]): void {
  if (source === undefined || !session.isWritable) return;
  const readers = calls ?? runningIn(session.state);
  if (readers.length > 0) session.append({ type: 'untrusted.entered', tool: source, calls: readers });
  else if (session.state.untrustedBy === undefined) session.append({ type: 'untrusted.entered', tool: source });
}

/** What brought outside text into the session. Nothing is known of the tools in an imported history, unless it is a fork's. */
export const outsideTextIn = ({ untrustedBy, hasImportedResults, run }: SessionState): string | undefined =>
  untrustedBy ?? (run && 'rehearsal' in run.task ? undefined : hasImportedResults && 'an imported history');

/** Marks the session before any call of the same answer is admitted. */
export const distrustingProviderTools =
  (scope: RunScope, ask: (question: Question) => Promise<Answer>) =>
  async (question: Question): Promise<Answer> => {
    const answer = await ask({ ...question, early: undefined });
    distrust(scope, answer.providerCalls?.[0]?.name ?? (answer.sources && "a provider's tool"));
    return answer;
  };
