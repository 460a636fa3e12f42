// A replay's summaries, verdicts and extractions: each must be asked for as it was, and gets the recorded answer.
import { digestOfRequest } from '../../kernel/runtime/ask.ts';
import type { EventOf } from '../../kernel/runtime/events.ts';
import type { Answer, Question } from '../../kernel/runtime/middleware.ts';
import type { RunScope, Middleware } from '../../kernel/runtime/scope.ts';
import { ModelError, type ModelFault } from '../../models/model.ts';
import { type RecordedEvent, appendAgain } from './recorded.ts';
import type { Tape } from './tape.ts';

const WHILE_ASKING = /^(pii\.|model\.(routed|failed))/;
const SHORTENS_HISTORY = /^(context\.(compacted|replaced|capped)|state\.shown)$/;

export function answerSideRequest(tape: Tape, scope: RunScope, { purpose, request }: Question): Answer {
  const digest = digestOfRequest(request);
  const fits = (event: RecordedEvent): event is EventOf<'model.consulted'> =>
    event.type === 'model.consulted' && event.purpose === purpose && event.reply?.to === digest;
  const found = tape.take('model.consulted', fits) ?? tape.recording.events.findLast(fits);
  tape.sideRequests.add(digest);
  if (found?.reply) {
    // The answer has placeholders for the values that the model read, as from an image.
    const { events } = tape.recording;
    const at = events.indexOf(found);
    const from = events.findLastIndex(({ type }, index) => index < at && !WHILE_ASKING.test(type)) + 1;
    for (const learned of events.slice(from, at)) if (learned.type === 'pii.masked') appendAgain(scope, learned);
    return { model: found.model, usage: found.usage, text: found.reply.text, cutOff: found.reply.cutOff, calls: [] };
  }
  const other = tape.take('model.consulted', (event) => event.purpose === purpose && event.reply !== undefined);
  const failed = tape.take('model.failed', (event) => event.purpose === purpose && event.retryInMs === undefined);
  if (failed) {
    tape.unchecked.add(`A request for "${purpose}" failed, so what it asked for is not on record.`);
    throw new ModelError(failed.error.code as ModelFault, failed.error.message, failed.error.hint ?? '');
  }
  if (!other && tape.wasCutShort && tape.steps >= tape.recording.steps.length) throw tape.stop();
  const message = `A model is now asked ${other ? 'something else ' : ''}for "${purpose}".`;
  throw tape.stop({ kind: 'request', message }, tape.steps + Number(purpose !== 'judge' || !scope.run.calls.length));
}

/** Why today's code cannot work out a compaction again. */
function obstacleTo(events: readonly RecordedEvent[], windowIsKnown: boolean): string | undefined {
  const has = (fits: (event: RecordedEvent) => boolean): boolean => events.some(fits);
  if (!has(({ type }) => type === 'context.compacted' || type === 'context.replaced')) return undefined;
  if (has((event) => event.type === 'model.failed' && !event.purpose && event.error.code === 'context_too_long'))
    return 'a model had refused the request as too long';
  if (!windowIsKnown) return "only the model's server knows its window";
  const isSummarised = has((event) => event.type === 'model.consulted' && event.purpose === 'summary');
  return isSummarised || !has(({ type }) => type === 'context.compacted') ? undefined : 'no model wrote its summary';
}

/** Today's code decides when to compact and what to ask for, wherever the journal holds all that it needs. */
export function fitting(tape: Tape, real: NonNullable<Middleware['fit']>): NonNullable<Middleware['fit']> {
  return (scope, step) => {
    const events = tape.eventsOfNextStep();
    const [route] = step.routes;
    const obstacle = obstacleTo(events, !(route?.lookUpWindow && route.windowIsAssumed));
    if (!obstacle) return real(scope, { ...step, routes: route ? [{ ...route, lookUpWindow: undefined }] : [] });
    tape.unchecked.add(`The compaction before step ${tape.steps + 1} was taken as recorded, since ${obstacle}.`);
    for (const event of events) if (SHORTENS_HISTORY.test(event.type)) appendAgain(scope, event);
  };
}
