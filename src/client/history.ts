import type { Following, SessionEvent } from '../kernel/runtime/talk/stream.ts';
import { startsOfTurns } from '../kernel/runtime/talk/turns.ts';

const MESSAGES_IN_A_PAGE = 20;

/** A conversation's last turns, or those `before` a cursor. */
export async function readHistory(
  read: (options: Following) => AsyncIterable<SessionEvent>,
  options: Pick<Following, 'before' | 'signal'>,
): Promise<{ events: SessionEvent[]; hasOlder: boolean }> {
  const events: SessionEvent[] = [];
  // One turn more shows whether there is another page.
  for await (const event of read({ ...options, last: MESSAGES_IN_A_PAGE + 1, follow: false })) events.push(event);
  const starts = startsOfTurns(events);
  const hasOlder = starts.length > MESSAGES_IN_A_PAGE;
  return { events: hasOlder ? events.slice(starts[1]) : events, hasOlder };
}
