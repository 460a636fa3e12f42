// Text that neither the user nor the config wrote, and that may therefore try to steer the model.
import type { Answer, Question } from './middleware.ts';
import type { RunScope } from './scope.ts';
import type { SessionState } from './state.ts';

export const ATTACHMENT = 'an attachment';

/** Marks the session as holding outside text, if `tool` names what brought it. */
export function distrust({ session }: RunScope, tool: string | undefined): void {
  if (tool !== undefined && session.state.untrustedBy === undefined && session.isWritable)
    session.append({ type: 'untrusted.entered', tool });
}

/** What brought outside text into the session. Nothing is known of the tools in an imported history. */
export const outsideTextIn = ({ untrustedBy, hasImportedResults }: SessionState): string | undefined =>
  untrustedBy ?? (hasImportedResults && 'an imported history');

/** Marks the session before any call of the same answer is admitted. */
export const distrustingProviderTools =
  (scope: RunScope, ask: (question: Question) => Promise<Answer>) =>
  async (question: Question): Promise<Answer> => {
    const answer = await ask(question);
    distrust(scope, answer.providerCalls?.[0]?.name ?? (answer.sources && "a provider's tool"));
    return answer;
  };
