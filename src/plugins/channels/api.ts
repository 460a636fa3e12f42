import type { User } from '../../kernel/plugin/public.ts';

export interface ChannelsApi {
  /** Answers a platform's request, as `/v1/channels/NAME` does. */
  webhook(name: string, request: Request): Promise<Response>;
  /** From now on the session's replies and files go to that thread. */
  link(name: string, options: { thread: string; session: string; user?: User }): Promise<void>;
  /** Works through what is due, for a process that runs no worker. What is delayed stays in the queue. */
  flush(): Promise<void>;
}
