import { toText } from '../base/json.ts';
import { unlessAborted } from '../base/resilience/deadline.ts';
import { type Model, ModelError, type ModelRequest, type Usage } from '../models/model.ts';

/** Text, or text and calls, or an error to throw. `args` that are a string are passed on as they are. */
export type ScriptedReply =
  | string
  | Error
  | { text?: string; calls?: { name: string; args?: unknown }[]; usage?: Partial<Usage>; cutOff?: boolean };

type Turn = (request: ModelRequest) => ScriptedReply | Promise<ScriptedReply>;

/** Replies in order, or a function that picks each from the request. Only the function survives a restart. */
export type Script = readonly (ScriptedReply | Turn)[] | Turn;

export type ScriptedModel = Model & {
  /** Every request so far. */
  readonly requests: ModelRequest[];
};

const CHARS_PER_TOKEN = 4;
const estimate = (chars: number): number => Math.ceil(chars / CHARS_PER_TOKEN);

/** A stand-in for a model, for tests. It streams its text word by word and estimates its usage. */
export function scriptedModel(script: Script): ScriptedModel {
  const requests: ModelRequest[] = [];
  return {
    requests,
    async generate(live, call) {
      const request = { ...live, messages: [...live.messages] };
      const turn = typeof script === 'function' ? script : script[requests.length];
      requests.push(request);
      const reply = typeof turn === 'function' ? await unlessAborted(turn(request), call.signal) : turn;
      if (reply === undefined) {
        throw new ModelError(
          'bad_model_request',
          `The script has no reply number ${requests.length}.`,
          'Add one to the script.',
        );
      }
      if (reply instanceof Error) throw reply;

      const { text = '', calls = [], usage, cutOff } = typeof reply === 'string' ? { text: reply } : reply;
      for (const word of text.split(/(?<=\s)/)) if (word) call.onDelta({ type: 'text.delta', text: word });
      const written = calls.map(({ name, args = {} }) => ({ name, arguments: toText(args) }));
      const inputChars = request.messages.reduce(
        (sum, { content }) => sum + content.length,
        request.instructions.length,
      );
      const outputChars = written.reduce((sum, each) => sum + each.arguments.length, text.length);
      const estimated = { inputTokens: estimate(inputChars), outputTokens: estimate(outputChars), cachedTokens: 0 };
      return { text, calls: written, cutOff, usage: { ...estimated, ...usage } };
    },
  };
}
