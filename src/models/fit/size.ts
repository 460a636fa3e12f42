import type { Message } from '../../base/messages/message.ts';
import { estimateTokens } from '../../base/messages/tokens.ts';
import type { ModelRequest, ToolSpec } from '../model.ts';

const TOKENS_PER_MESSAGE = 4;
const TOKENS_PER_FILE = 1500;

export function estimateMessage(message: Message): number {
  const more =
    message.role === 'assistant'
      ? (message.calls ?? []).reduce((sum, call) => sum + estimateTokens(call.name + call.arguments), 0) +
        (message.providerCalls ? estimateTokens(JSON.stringify(message.providerCalls)) : 0)
      : (message.files?.length ?? 0) * TOKENS_PER_FILE;
  return TOKENS_PER_MESSAGE + estimateTokens(message.content) + more;
}

const fronts = new WeakMap<readonly ToolSpec[], { instructions: string; tokens: number }>();

export function estimateFront({ instructions, tools }: ModelRequest): number {
  const known = fronts.get(tools);
  if (known?.instructions === instructions) return known.tokens;
  const tokens = estimateTokens(instructions + (tools.length > 0 ? JSON.stringify(tools) : ''));
  fronts.set(tools, { instructions, tokens });
  return tokens;
}
