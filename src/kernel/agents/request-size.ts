// How many tokens a request takes. Each message is counted once.
import { LRUCache } from 'lru-cache';
import { isViewable } from '../../base/artifact.ts';
import type { Message } from '../../base/messages/message.ts';
import { estimateTokens } from '../../base/messages/tokens.ts';
import type { ModelRequest, ToolSpec } from '../../models/model.ts';
import type { Measurement } from '../runtime/events.ts';

export type Front = Omit<ModelRequest, 'messages'>;

const TOKENS_AROUND_MESSAGE = 5;
const TOKENS_AROUND_CALL = 12;
// About one image or one page. The provider's report corrects it.
const TOKENS_PER_FILE = 1500;

const totals = new WeakMap<readonly Message[], { counted: number; tokens: number }>();
const toolTokens = new WeakMap<ToolSpec, number>();
const instructionTokens = new LRUCache<string, number>({ max: 200, memoMethod: (text) => estimateTokens(text) });

export function estimateMessage(message: Message): number {
  let tokens = TOKENS_AROUND_MESSAGE + estimateTokens(message.content);
  if (message.role === 'assistant') {
    for (const call of message.calls ?? []) tokens += TOKENS_AROUND_CALL + estimateTokens(call.name + call.arguments);
    return tokens;
  }
  const attached = message.role === 'user' ? message.attachments?.filter((each) => isViewable(each.mediaType)) : [];
  return tokens + TOKENS_PER_FILE * ((message.files?.length ?? 0) + (attached?.length ?? 0));
}

/** A history only grows at its end, so only what it has gained is counted. */
export function estimateHistory(messages: readonly Message[]): number {
  let total = totals.get(messages);
  if (!total) totals.set(messages, (total = { counted: 0, tokens: 0 }));
  while (total.counted < messages.length) total.tokens += estimateMessage(messages[total.counted++] as Message);
  return total.tokens;
}

export function estimateFront({ instructions, tools }: Front): number {
  let tokens = instructionTokens.memo(instructions);
  for (const tool of tools) {
    let own = toolTokens.get(tool);
    if (own === undefined) toolTokens.set(tool, (own = TOKENS_AROUND_CALL + estimateTokens(JSON.stringify(tool))));
    tokens += own;
  }
  return tokens;
}

/** The estimate, corrected by what the provider last reported. */
export function corrected(estimate: number, measurement: Measurement | undefined): number {
  if (!measurement) return estimate;
  const { estimated, reported } = measurement;
  // A ratio over 2 comes from a fixed overhead or a long document, and says nothing of the next message.
  const ratio = Math.min(reported / estimated, 2);
  return Math.ceil(estimate < estimated ? estimate * ratio : reported + (estimate - estimated) * Math.max(ratio, 1));
}

/** Whether a report is worth journaling. Some servers report no usage, or only the tokens that they had not cached. */
export function isCorrection({ estimated, reported }: Measurement, earlier: Measurement | undefined): boolean {
  const error = Math.abs(reported - corrected(estimated, earlier));
  return estimated > 0 && reported >= estimated / 2 && error > Math.max(100, reported / 50);
}
