import type { Clock } from '../../base/clock.ts';
import { findRounded, isRecord, parseJson, parseVerbatim } from '../../base/json.ts';
import { type Endpoint, originOf } from '../endpoint.ts';
import { fault, replyFault } from '../faults.ts';
import { realName } from '../fit/calls.ts';
import type { Listener, ModelRequest } from '../model.ts';
import { type Reading, statusFault } from '../wire/reply.ts';
import { AnswerAssembler, type WireChunk } from './answer.ts';

const CONTENT_FIELDS = ['content', 'tool_calls', 'reasoning', 'reasoning_content', 'reasoning_details', 'refusal'];

function hasContent({ choices }: WireChunk): boolean {
  const delta = choices?.[0]?.delta as Record<string, { length?: number } | null> | undefined;
  return CONTENT_FIELDS.some((field) => delta?.[field]?.length);
}

/** Reads a Chat Completions reply, streamed or plain. */
export function chatReading(endpoint: Endpoint, clock: Clock, request: ModelRequest, listener: Listener): Reading {
  const assembler = new AnswerAssembler(listener, (name) => realName(name, request));
  let sawDone = false;

  function add(data: string, isStream: boolean): boolean {
    if (data === '[DONE]') sawDone = true;
    if (sawDone || data === '') return false;
    // Some servers send a call's arguments as an object, which must be printed again with the same numbers.
    const parsed = /"arguments"\s*:\s*\{/.test(data) && findRounded(data) ? parseVerbatim(data) : parseJson(data);
    if (!isRecord(parsed))
      throw fault(isStream ? 'model_unreachable' : 'bad_model_request', endpoint, 'sent a reply that is not JSON');
    const chunk: WireChunk = parsed;
    const error = chunk.error ?? chunk.choices?.[0]?.error;
    if (error) throw replyFault(endpoint, 200, JSON.stringify({ error }));
    if (!isStream && !chunk.choices?.length) throw fault('model_overloaded', endpoint, 'sent no answer');
    assembler.add(chunk);
    return hasContent(chunk);
  }

  return {
    read: (data) => add(data, true),
    finish(reply) {
      if (reply.status !== 200) throw statusFault(endpoint, reply, clock);
      if (!reply.isStream) add(reply.body || 'null', false);
      const reason = assembler.finishReason;
      if (reply.isStream && !reason && !sawDone) throw fault('model_unreachable', endpoint, 'broke off its answer');
      if (reason === 'content_filter') throw fault('content_refused', endpoint, "was stopped by the provider's filter");
      if (reason === 'error' || reason === 'insufficient_system_resource') {
        throw fault('model_overloaded', endpoint, `ended its answer with "${reason}"`);
      }
      return assembler.answer(originOf(endpoint));
    },
  };
}
