// Stands in for the models, with a script's answers.
import { LongreinError } from '../../base/errors.ts';
import { toText } from '../../base/json.ts';
import type { MiddlewareStack } from '../../kernel/runtime/middleware.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { artifactEvents } from '../artifacts/events.ts';
import { attachmentsOf, contextEvents } from '../context/events.ts';
import type { Part, Script } from './script.ts';

const offScript = (what: string): LongreinError =>
  new LongreinError(
    'drill_mismatch',
    `The recorded run has no answer for ${what}.`,
    'Give the test config the agents, tools and guardrails under which the run was recorded.',
  );

type Player = { [Point in 'input' | 'ask']: MiddlewareStack<RunScope>[Point][number] };

/** One for each trial, so that it outlives a crash. It goes innermost, where a model would be asked. */
export function playerOf({ parts, history, variables }: Script): Player {
  const cast = new Map<string, Part>();
  const sideAnswersGiven = new Map<string, number>();

  function partOf({ run: { task }, services, session }: RunScope): Part | undefined {
    if (!task.parent) return parts[0];
    if (cast.has(task.runId)) return cast.get(task.runId);
    const input = toText(services.middleware.restore.reduce((value, restore) => restore(session, value), task.input));
    const named = parts.slice(1).filter(({ name }) => name === task.name);
    const part = named.find((each) => each.input === input) ?? named[0];
    if (part) cast.set(task.runId, part);
    return part;
  }

  /** An artifact's id depends on its session, so the recorded ones are matched with this run's by their order. */
  function withOwnIds({ run, session }: RunScope, { artifactIds }: Part, text: string): string {
    const own = [...attachmentsOf(run.task), ...artifactEvents.of(session.state).runArtifacts];
    return artifactIds.reduce((so, id, index) => so.replaceAll(id, own[index]?.id ?? id), text);
  }

  return {
    input(scope, input) {
      if (scope.run.task.parent || scope.session.state.history.length > 0) return input;
      if (history.length > 0) scope.append({ type: 'messages.imported', messages: history });
      for (const [key, json] of variables) contextEvents.append(scope, { type: 'state.set', key, json });
      return input;
    },
    async ask(scope, { purpose }) {
      const { steps, task } = scope.run;
      const part = partOf(scope);
      if (purpose === 'step') {
        const answer = part?.answers[steps];
        if (!part || !answer) throw offScript(`step ${steps + 1} of "${task.name}"`);
        const calls = answer.calls.map((call) => ({ ...call, arguments: withOwnIds(scope, part, call.arguments) }));
        return { ...answer, calls };
      }
      const recorded = part?.sideAnswers.filter((each) => each.purpose === purpose) ?? [];
      const given = sideAnswersGiven.get(task.runId + purpose) ?? 0;
      sideAnswersGiven.set(task.runId + purpose, given + 1);
      const { model, usage, reply } = recorded[given] ?? recorded.at(-1) ?? {};
      if (!model || !usage || !reply) throw offScript(`a request for "${purpose}"`);
      return { model, usage, text: reply.text, calls: [] };
    },
  };
}
