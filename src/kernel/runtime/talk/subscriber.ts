import type { SessionState } from '../state.ts';
import type { Reply } from './events.ts';

/** If it throws, it gets the reply again later, and none that follow until then. */
export type ReplySubscriber = (reply: Reply, session: SessionState) => unknown;
