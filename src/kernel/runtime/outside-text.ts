import type { Answer, Question } from './middleware.ts';
import type { RunScope } from './scope.ts';

/** Marks the session as holding outside text, if `tool` names what brought it. */
export function distrust({ session }: RunScope, tool: string | undefined): void {
  if (tool !== undefined && session.state.guards.untrustedBy === undefined && session.isWritable)
    session.append({ type: 'untrusted.entered', tool });
}

/** Marks the session before any call of the same answer is admitted. */
export const distrustingProviderTools =
  (scope: RunScope, ask: (question: Question) => Promise<Answer>) =>
  async (question: Question): Promise<Answer> => {
    const answer = await ask(question);
    distrust(scope, answer.providerCalls?.[0]?.name ?? (answer.sources && "a provider's tool"));
    return answer;
  };
