import { deepFreeze } from '../../../base/json.ts';
import type { Message } from '../../../base/messages/message.ts';
import type { SessionState } from '../state.ts';

export function remember(state: SessionState, message: Message): void {
  state.history.push(deepFreeze(message));
}

/** Call only between whole turns, so that a note never comes before an answer that did not see it. */
export function rememberNotes(state: SessionState): void {
  for (const content of state.notes.splice(0)) remember(state, { role: 'user', content, note: true });
}
