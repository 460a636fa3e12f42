// What the adapters of the `chat` package leave to their caller.
import type { Adapter, FetchResult } from 'chat';
import { LongreinError } from '../../../kernel/plugin/public.ts';
import { classify, type Incoming, NotSent, type Sink } from '../transport.ts';

export type Platform = {
  longestText: number;
  longestCard?: number;
  longestBlock?: number;
  canEdit?: true;
  /** Makes text that mentions nobody and hides no link. */
  escape(text: string): string;
  /** Before the adapter is first used. */
  prepare?(adapter: Adapter, timeoutMs: number): void;
  classify(error: unknown): unknown;
  adjust?(message: Incoming, raw: unknown): Incoming;
  /** Finds what the adapter passes over, in a request whose signature it has accepted. */
  readRest?(adapter: Adapter, body: string, sink: Sink): Promise<void>;
  /** The thread's last messages, where the adapter asks the platform for them. */
  history?(adapter: Adapter, thread: string): Promise<FetchResult | undefined>;
  check?(adapter: Adapter): Promise<string>;
};

export const unfit = (adapter: Adapter, problem: string, hint: string): LongreinError =>
  new LongreinError('invalid_config', `The ${adapter.name} adapter ${problem}.`, hint);

/** A zero-width space keeps an adapter from making a mention of `@name`. */
export const unmention = (text: string): string => text.replaceAll(/(?<!\w)@/g, '@\u200B');

export const defuse = (text: string): string => unmention(text).replaceAll('<', '<\u200B').replaceAll('](', ']\u200B(');

export const other: Platform = {
  longestText: 2000,
  escape: defuse,
  classify(error) {
    const { code, status, retryAfter } = error as { code?: string; status?: number; retryAfter?: number };
    // The adapter itself has found the post unfit, such as a file that is too large.
    if (code === 'VALIDATION_ERROR') return new NotSent('refused', error);
    return code === 'RATE_LIMITED'
      ? new NotSent('busy', error, retryAfter && retryAfter * 1000)
      : classify(error, status);
  },
};
