import type { LanguageModelV4StreamPart } from '@ai-sdk/provider';
import type { Block } from '../ai-sdk/answer.ts';
import type { WriteMessage } from './body.ts';

export type AddPart = (part: LanguageModelV4StreamPart) => void;

/** The everyday part of a vendor's protocol: text, reasoning and calls of our own tools. */
export type Protocol = {
  /** The field of the body that holds the conversation. */
  field: string;
  /** Gives nothing for a message that only the vendor's package can write. */
  write: WriteMessage;
  /** Closes the last message and the conversation. */
  end: string;
  /** The state of an answer with reasoning, text and a call. */
  sampleState: Block[];
  /** Whether a request with these fields gets an everyday answer. */
  isEveryday(fields: Record<string, unknown>): boolean;
  /** Events that tell us nothing. */
  skipped: ReadonlySet<string | undefined>;
  /** Turns one stream's events into the AI SDK's parts. Its result is false for an event that it does not know. */
  reader(add: AddPart): (event: never) => boolean;
};

/** Whether `fields` has no keys but these. */
export const hasOnly = (fields: object, ...keys: string[]): boolean =>
  Object.keys(fields).every((key) => keys.includes(key));

type Counts = { input: number; output: number; cacheRead?: number; cacheWrite?: number };

export const usageOf = ({ input, output, cacheRead, cacheWrite }: Counts) => ({
  inputTokens: { total: input, noCache: undefined, cacheRead, cacheWrite },
  outputTokens: { total: output, text: undefined, reasoning: undefined },
});
