// What a session records of its conversation: messages that join a run, staff who step in, and replies to deliver.
import type { User } from '../../../base/identity.ts';

export type Staff = Pick<User, 'id' | 'tenant'>;

/** A message to the session's user. `system` is Longrein itself, which tells of a wait or a failure. */
export type Said = {
  /** The same in every delivery, and in the session's stream. */
  id: string;
  from: 'agent' | 'staff' | 'system';
  text: string;
  runId?: string;
  /** The member of staff. */
  by?: Staff;
};

export type Reply = Said & { session: string; user: Staff; at: string };

/** `id` tells the sender whether its message took effect. */
export type StaffMessage = { type: 'staff'; id: string; by: Staff; user: Staff; session: string } & (
  | { action: 'hold' }
  /** With a `version`, only if the hold still has that one. */
  | { action: 'release'; version?: string }
  | { action: 'say'; text: string }
);

export type TalkEvent<Task> =
  /** The task's input enters the run, as `input` if that was changed. Its own run ends without having started. */
  | { type: 'message.joined'; task: Task; input?: unknown }
  /** It could not join, and will have a run of its own. */
  | { type: 'message.deferred'; runId: string }
  /** The agent will read it after the release. */
  | { type: 'message.held'; runId: string }
  /** The model is told of the next thing that was said during a hold: the words of staff, or why a message is left out. */
  | { type: 'held.read'; withheld?: string }
  /** Without `by`, the agent has asked for a person. */
  | { type: 'session.held'; id?: string; by?: Staff }
  | { type: 'staff.said'; id: string; by: Staff; text: string }
  /** Without `by`, nobody took the transfer. */
  | { type: 'session.released'; id?: string; by?: Staff }
  /** `to` names the subscribers that are owed it. */
  | { type: 'reply.queued'; reply: Reply; to: string[] }
  | { type: 'reply.delivered'; replyId: string; to: string };

export type TalkState<Task> = {
  hold?: {
    by?: Staff;
    /** The user's last message, until staff write. */
    unanswered?: Task;
    /** A task whose calls ended during the hold, and whose outcome the agent has yet to tell. */
    untold?: Task;
  };
  /** What was said during a hold, and is not yet in the history. */
  unread: ({ task: Task } | { by: Staff; text: string })[];
  /** The ids of the last messages of staff that took effect. */
  applied: string[];
  /** What the last event says to the user. */
  said: Said[];
  undelivered: { reply: Reply; to: string[] }[];
};
