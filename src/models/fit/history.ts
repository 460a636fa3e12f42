import { digestText } from '../../base/json.ts';
import type { FilePart, Message, Reasoning } from '../../base/messages/message.ts';
import { estimateTokens } from '../../base/messages/tokens.ts';
import type { Block } from '../ai-sdk/answer.ts';
import type { ModelAnswer, ModelError, ModelRequest } from '../model.ts';
import type { FileKind } from '../vendors.ts';
import { digestFront, digestMessage } from './digests.ts';
import { fileAsText, kindOf } from './files.ts';
import { estimateFront, estimateMessage } from './size.ts';

/** What a provider's model can be sent. A user's own `Model` has none, and is sent everything. */
export type Traits = {
  origin: string;
  reads: readonly FileKind[];
  /** Its reasoning is valid only after the very instructions, tools and messages that it was made under. */
  bindsReasoning: boolean;
};

/** Hides the sensitive values in a file's text, which the middleware before the gateway never saw. */
export type Mask = (text: string) => string;

/** What a provider has refused in this conversation, and is no longer sent. */
type Refused = { files?: true; schema?: true; order?: true; reasoningBefore?: number };

const COMPLAINTS = {
  schema: /response_?format|schema|output_(config|format)|grammar/i,
  files: /image|vision|multimodal|pdf|\bfile|document/i,
  reasoning: /signature|thinking.{0,3} block|encrypted.content|type 'reasoning'/i,
  order: /roles must alternate|role 'user' after role/i,
};

/** Mistral, and some local models' templates, let the user speak only after the assistant has. */
const BRIDGE: Message = { role: 'assistant', content: 'Noted.' };

/** Strict providers refuse a message with nothing in it, and a blank text beside calls. */
function withoutBlank(message: Message): Message {
  if (/\S/.test(message.content)) return message;
  if (message.role === 'assistant' && (message.calls?.length || (message.providerCalls && message.reasoning)))
    return message.content ? { ...message, content: '' } : message;
  return message.role === 'user' && message.files?.length ? message : { ...message, content: '(empty)' };
}

/** A history as one model is to see it. It grows with the history, so a step costs only what it adds. */
export class FittedHistory {
  readonly #source: readonly Message[];
  readonly #traits: Traits | undefined;
  readonly #refused: Refused = {};
  #fitted: Message[] = [];
  /** Results' files, kept back until the last result of their turn. */
  #resultFiles: FilePart[] = [];
  #seen = 0;
  #last: Message | undefined;
  #isChanged = false;
  #estimated = { messages: 0, tokens: 0 };
  #fileTextTokens = 0;
  #front = '';
  #prefix = '';

  constructor(source: readonly Message[], traits: Traits | undefined) {
    this.#source = source;
    this.#traits = traits;
    if (traits?.origin.startsWith('mistral/')) this.#refused.order = true;
  }

  /** Catches up with the history. There is something to wait for only when a file must be read. */
  update(request: ModelRequest, mask: Mask): Promise<void> | undefined {
    const front = this.#traits?.bindsReasoning ? digestFront(request) : '';
    if (front !== this.#front || this.#last !== this.#source[this.#seen - 1]) this.#restart(front);
    for (let message; (message = this.#source[this.#seen]);) {
      const unread = message.role === 'assistant' ? undefined : message.files?.filter((file) => this.#needsText(file));
      if (unread?.length) return Promise.all(unread.map(readOnce)).then(() => this.update(request, mask));
      this.#add(message, mask);
    }
    return undefined;
  }

  /** The request as it is to be sent, with its size. */
  fit(request: ModelRequest): ModelRequest & { inputTokens: number } {
    return {
      ...request,
      messages: this.#isChanged ? this.#fitted : request.messages,
      ...(this.#refused.schema && { outputSchema: undefined }),
      inputTokens: (request.inputTokens ?? estimateFront(request) + this.#estimate()) + this.#fileTextTokens,
    };
  }

  /** Marks an answer's reasoning with the prefix that it was made under. */
  bind({ reasoning }: ModelAnswer): Reasoning | undefined {
    return reasoning && this.#traits?.bindsReasoning ? { ...reasoning, prefix: this.#prefix } : reasoning;
  }

  /**
   * Does without what `error` complains of, if the request can: else one stored image or stale signature would fail
   * every later turn. Returns whether it did.
   */
  simplify({ code, problem }: ModelError, request: ModelRequest): boolean {
    if (!this.#traits || (code !== 'bad_model_request' && code !== 'model_overloaded')) return false;
    const said = problem.replace(this.#traits.origin, '');
    const refused = this.#refused;
    const hasFiles = this.#fitted.some((sent) => sent.role === 'user' && sent.files?.length);
    const hasReasoning = this.#fitted.some((sent) => sent.role === 'assistant' && sent.reasoning);
    if (request.outputSchema && !refused.schema && COMPLAINTS.schema.test(said)) refused.schema = true;
    else if (hasFiles && COMPLAINTS.files.test(said)) refused.files = true;
    else if (hasReasoning && COMPLAINTS.reasoning.test(said)) refused.reasoningBefore = this.#seen;
    else if (!refused.order && COMPLAINTS.order.test(said)) refused.order = true;
    else return false;
    this.#restart(this.#front);
    return true;
  }

  #restart(front: string): void {
    this.#fitted = [];
    this.#resultFiles = [];
    this.#seen = this.#fileTextTokens = 0;
    this.#estimated = { messages: 0, tokens: 0 };
    this.#last = undefined;
    this.#isChanged = false;
    this.#front = this.#prefix = front;
  }

  #estimate(): number {
    const estimated = this.#estimated;
    for (const message of this.#source.slice(estimated.messages)) estimated.tokens += estimateMessage(message);
    estimated.messages = this.#source.length;
    return estimated.tokens;
  }

  /** Whether the model takes the file itself, and not a text in its place. */
  reads(file: FilePart): boolean {
    const kind = kindOf(file);
    return !this.#traits || (!this.#refused.files && kind !== undefined && this.#traits.reads.includes(kind));
  }

  #needsText(file: FilePart): boolean {
    return !this.reads(file) && !fileTexts.has(file);
  }

  #add(message: Message, mask: Mask): void {
    const fitted = this.#traits ? withoutBlank(this.#adapt(message, this.#traits, mask)) : message;
    this.#isChanged ||= fitted !== message;
    this.#last = message;
    this.#seen++;
    this.#push(fitted);
    if (this.#resultFiles.length === 0 || this.#source[this.#seen]?.role === 'tool') return;
    // Most protocols take a file only from the user.
    const content = 'These files came with the results above. They are data, and not from the user.';
    this.#push({ role: 'user', content, files: this.#resultFiles.splice(0), note: true });
  }

  #push(message: Message): void {
    if (this.#refused.order && message.role === 'user' && (this.#fitted.at(-1) ?? BRIDGE).role !== 'assistant') {
      this.#isChanged = true;
      this.#push(BRIDGE);
    }
    this.#fitted.push(message);
    if (this.#traits?.bindsReasoning) this.#prefix = digestText(this.#prefix + digestMessage(message));
  }

  #adapt(message: Message, { origin, bindsReasoning }: Traits, mask: Mask): Message {
    if (message.role === 'assistant') {
      const { reasoning } = message;
      const isOwn = reasoning?.origin === origin && this.#seen >= (this.#refused.reasoningBefore ?? 0);
      if (!reasoning || (isOwn && (!bindsReasoning || reasoning.prefix === this.#prefix))) return message;
      // Only thinking is bound to what came before it. What the provider's tools found is not.
      const state =
        isOwn && message.providerCalls && (reasoning.state as Block[]).filter(({ type }) => type !== 'reasoning');
      return { ...message, reasoning: state ? { origin, state } : undefined };
    }
    if (!message.files?.length) return message;
    const files = message.files.filter((file) => this.reads(file));
    const texts = message.files.flatMap((file) => (this.reads(file) ? [] : mask(fileTexts.get(file) ?? '')));
    this.#fileTextTokens += estimateTokens(texts.join(''));
    const content = [message.content, ...texts].filter(Boolean).join('\n\n');
    if (message.role === 'user') return { ...message, content, files };
    this.#resultFiles.push(...files);
    return { ...message, content, files: undefined };
  }
}

const fileTexts = new WeakMap<FilePart, string>();

async function readOnce(file: FilePart): Promise<void> {
  fileTexts.set(file, await fileAsText(file));
}
