// The journal says how far the history has been scanned, so that another worker need not start again.
import type { Message } from '../../base/messages/message.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { maskingEvents, type Scanned } from './events.ts';
import type { Masker } from './masker.ts';

/** The most that is left for another worker to scan again, which takes about 0.1 ms. */
const MOST_UNRECORDED_CHARS = 32_000;

const charsOf = (messages: readonly Message[]): number =>
  messages.reduce((sum, { content }) => sum + content.length, 0);

const fitting = new WeakMap<Scanned, readonly Message[]>();

/** Nothing if the options have changed, or if a plug-in has rewritten the history. */
function scannedIn(masker: Masker, { session: { state } }: RunScope): Scanned | undefined {
  const { scanned } = maskingEvents.of(state);
  const { history } = state;
  if (scanned?.rules !== masker.rules || history.length < scanned.messages) return undefined;
  if (fitting.get(scanned) !== history && charsOf(history.slice(0, scanned.messages)) !== scanned.chars)
    return undefined;
  fitting.set(scanned, history);
  return scanned;
}

/** Tells whether a request's message is one of the history in which nothing was found, if any after `from` is. */
export function findClean(
  masker: Masker,
  scope: RunScope,
  from: number,
): ((message: Message, at: number) => boolean) | undefined {
  const scanned = scannedIn(masker, scope);
  if (!scanned || scanned.messages <= from) return undefined;
  const { history } = scope.session.state;
  const changed = new Set(scanned.changed);
  return (message, at) => at < scanned.messages && message === history[at] && !changed.has(at);
}

/** Also once the session holds a new value: a later scan could find it in a message that has been sent as it was. */
export function noteScanned(masker: Masker, scope: RunScope, isClean: (message: Message) => boolean): void {
  const { state } = scope.session;
  const earlier = scannedIn(masker, scope);
  const from = earlier?.messages ?? 0;
  const since = state.history.slice(from);
  const [chars, values] = [charsOf(since), maskingEvents.of(state).masked.length];
  const hasNewValue = values > (earlier?.values ?? 0) && since.some(({ role }) => role === 'assistant');
  if ((chars < MOST_UNRECORDED_CHARS && !hasNewValue) || !scope.session.isWritable) return;
  maskingEvents.append(scope, {
    type: 'pii.scanned',
    rules: masker.rules,
    from,
    messages: state.history.length,
    chars: (earlier?.chars ?? 0) + chars,
    values,
    changed: since.flatMap((message, at) => (isClean(message) ? [] : from + at)),
  });
}
