// Browsers load this too, so it imports nothing.

/** Where among a session's events the user's messages stand. */
export const startsOfTurns = (events: readonly { type: string; from?: string }[]): number[] =>
  events.flatMap(({ type, from }, index) => (type === 'message' || from === 'user' ? index : []));
