// Every request to a model passes here, and every answer.
import type { FilePart, Message, ProviderCall } from '../../base/messages/message.ts';
import type { Answer, Question } from '../../kernel/runtime/middleware.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { fileAsText, kindOf } from '../../models/fit/files.ts';
import type { ModelRequest } from '../../models/model.ts';
import { MaskedStream } from './detection/stream.ts';
import { type MaskingState, maskingEvents } from './events.ts';
import { type Masker, placeholderOf, vaultOf } from './masker.ts';
import { findClean, noteScanned } from './scanned.ts';

const ABOUT_PLACEHOLDERS =
  '\n\nSensitive values appear as placeholders in square brackets, which give their kind and often their last four ' +
  'characters. The real values are known to the tools. Copy a placeholder exactly, as a whole argument or in your ' +
  'answer, and do not ask for the value again.';

const IS_OPAQUE = /^encrypted/;

/** What the provider has encrypted may look like a secret, and is refused if one character changes. */
function maskProviderCall(call: ProviderCall, mask: <T>(data: T) => T): ProviderCall {
  const opaque: unknown[] = [];
  const readable = JSON.stringify({ arguments: call.arguments, result: call.result }, (key, value: unknown) =>
    IS_OPAQUE.test(key) ? opaque.push(value) - 1 : value,
  );
  const masked = JSON.parse(JSON.stringify(mask(JSON.parse(readable))), (key, value: unknown) =>
    IS_OPAQUE.test(key) ? opaque[value as number] : value,
  ) as Partial<ProviderCall>;
  return { ...call, ...masked };
}

/** A list of messages as the model sees it. Both grow at their ends, so that a step costs only what it adds. */
type Mirror = {
  messages: Message[];
  last: Message | undefined;
  /** Where the model is told what placeholders are. Nothing that has been sent is changed for that. */
  explainedIn?: 'instructions' | 'message';
  hasAnswer?: true;
};

type Memory = {
  mirrors: WeakMap<readonly Message[], Mirror>;
  masked: WeakMap<Message, Message>;
  /** The latest result in which nothing was found, and how many values the session then held. */
  clean?: { content: string; values: number };
  instructions?: { given: string; masked: string };
};

function mirrorOf({ mirrors }: Memory, messages: readonly Message[]): Mirror {
  let mirror = mirrors.get(messages);
  if (!mirror || mirror.last !== messages[mirror.messages.length - 1])
    mirrors.set(messages, (mirror = { messages: [], last: undefined }));
  return mirror;
}

/** The texts of documents, which are read before a request is masked. */
const documents = new WeakMap<FilePart, string>();

const filesOf = (message: Message): readonly FilePart[] => (message.role !== 'assistant' && message.files) || [];

/** A value that the model did not get as text may be from a picture that the user attached, and from no other. */
function seesOnlyUsersFiles({ messages }: ModelRequest): boolean {
  const withFiles = messages.filter((message) => filesOf(message).length > 0);
  return withFiles.length > 0 && withFiles.every(({ role }) => role === 'user');
}

export class RequestMasking {
  readonly #masker: Masker;
  readonly #memories = new WeakMap<MaskingState, Memory>();
  /** Instructions that hold nothing sensitive. They are the same for many sessions. */
  readonly #plainInstructions = new Set<string>();

  constructor(masker: Masker) {
    this.#masker = masker;
  }

  /** Spares the next request a second scan of a result. */
  noteClean({ session }: RunScope, content: string): void {
    const guards = maskingEvents.of(session.state);
    this.#memoryOf(guards).clean = { content, values: guards.masked.length };
  }

  async ask(scope: RunScope, question: Question, next: (question: Question) => Promise<Answer>): Promise<Answer> {
    const memory = this.#memoryOf(maskingEvents.of(scope.session.state));
    const mirror = mirrorOf(memory, question.request.messages);
    for (const file of question.request.messages.slice(mirror.messages.length).flatMap(filesOf))
      if (kindOf(file) !== 'image' && !documents.has(file)) documents.set(file, await fileAsText(file));
    const request = this.#maskRequest(scope, question, memory, mirror);
    const isHeard = (): boolean => scope.services.watchers.isStreamed(scope.context.id);
    const live = question.purpose === 'step' && isHeard() ? this.#maskDeltas(scope, question.onDelta) : undefined;
    // Deltas that nobody hears are not scanned. Whoever starts to listen midway gets the text when it is whole.
    const onDelta = live?.onDelta ?? ((delta) => (isHeard() ? undefined : question.onDelta(delta)));
    const answer = await next({ ...question, request, onDelta });
    live?.end();
    // A model can read a value from an image, or make one up.
    const text = this.#masker.forModel(scope, answer.text, 'model');
    if (text === answer.text) return answer;
    if (seesOnlyUsersFiles(request)) this.#masker.noteOwn(scope, answer.text);
    return { ...answer, text };
  }

  #memoryOf(state: MaskingState): Memory {
    let memory = this.#memories.get(state);
    if (!memory) this.#memories.set(state, (memory = { mirrors: new WeakMap(), masked: new WeakMap() }));
    return memory;
  }

  #maskRequest(scope: RunScope, { request, purpose }: Question, memory: Memory, mirror: Mirror): ModelRequest {
    const masker = this.#masker;
    if (memory.instructions?.given !== request.instructions)
      memory.instructions = {
        given: request.instructions,
        masked: this.#maskInstructions(scope, request.instructions),
      };
    const instructions = memory.instructions.masked;
    const holdsPlaceholder = (text: string): boolean => masker.scanner.placeholdersIn(text).length > 0;
    const isInInstructions = instructions !== request.instructions && holdsPlaceholder(instructions);
    // A child's task is written by a model, and so is what goes to a summariser.
    const isUsersOwn = purpose === 'step' && !scope.run.task.parent;
    const isClean = purpose === 'step' ? findClean(masker, scope, mirror.messages.length) : undefined;
    for (const message of request.messages.slice(mirror.messages.length)) {
      let masked = memory.masked.get(message);
      masked ??= isClean?.(message, mirror.messages.length)
        ? message
        : this.#maskMessage(scope, message, isUsersOwn, purpose, memory);
      memory.masked.set(message, masked);
      if (message.role === 'assistant') mirror.hasAnswer = true;
      else if (!mirror.explainedIn && !isInInstructions && vaultOf(scope) && holdsPlaceholder(masked.content)) {
        mirror.explainedIn = mirror.hasAnswer ? 'message' : 'instructions';
        if (mirror.hasAnswer) masked = { ...masked, content: masked.content + ABOUT_PLACEHOLDERS };
      }
      mirror.messages.push(masked);
      mirror.last = message;
    }
    if (purpose === 'step') noteScanned(masker, scope, (message) => memory.masked.get(message) === message);
    const about = isInInstructions || mirror.explainedIn === 'instructions' ? ABOUT_PLACEHOLDERS : '';
    return { ...request, instructions: instructions + about, messages: mirror.messages };
  }

  #maskInstructions(scope: RunScope, instructions: string): string {
    const plain = this.#plainInstructions;
    if (!vaultOf(scope) && plain.has(instructions)) return instructions;
    const masked = this.#masker.forModel(scope, instructions);
    if (plain.size >= 100) plain.clear();
    if (masked === instructions && !vaultOf(scope)) plain.add(instructions);
    return masked;
  }

  #maskMessage(scope: RunScope, message: Message, isUsersOwn: boolean, purpose: string, { clean }: Memory): Message {
    const masker = this.#masker;
    const author =
      message.role === 'assistant'
        ? 'model'
        : message.role === 'user' && isUsersOwn && !message.note
          ? 'user'
          : 'other';
    const isClean =
      clean?.content === message.content && clean.values === maskingEvents.of(scope.session.state).masked.length;
    // What is to be extracted is the user's attachment.
    const isAttached = message.role === 'user' && (isUsersOwn || purpose === 'extraction');
    if (purpose === 'extraction' && isAttached && !message.note) masker.noteOwn(scope, message.content);
    let content = isClean ? message.content : masker.forModel(scope, message.content, author);
    if (message.role === 'assistant') {
      const calls = message.calls?.map((call) => ({
        ...call,
        arguments: masker.forModel(scope, call.arguments, author),
      }));
      const providerCalls = message.providerCalls?.map((call) =>
        maskProviderCall(call, (data) => masker.forModel(scope, data)),
      );
      if (providerCalls) return { ...message, content, calls, providerCalls };
      if (calls?.some((call, at) => call.arguments !== message.calls?.[at]?.arguments))
        return { ...message, content, calls };
      return content === message.content ? message : { ...message, content };
    }
    const renamed = <File extends { name?: string }>(files: readonly File[]): File[] =>
      files.map((file) => ({ ...file, name: masker.forModel(scope, file.name, author) }));
    // A document cannot be masked, so one that holds a value is sent as its text.
    const files = message.files?.filter((file) => {
      const text = documents.get(file);
      if (isAttached) masker.noteOwn(scope, text);
      const masked = masker.forModel(scope, text);
      if (masked !== text) content += `\n\n${masked}`;
      return masked === text;
    });
    const attachments = message.role === 'user' && message.attachments;
    if (files || attachments)
      return {
        ...message,
        content,
        ...(files && { files: renamed(files) }),
        ...(attachments && { attachments: renamed(attachments) }),
      };
    return content === message.content ? message : { ...message, content };
  }

  #maskDeltas(scope: RunScope, send: Question['onDelta']) {
    const swaps = {
      value: (kind: string, value: string) => placeholderOf(scope, kind, value),
      placeholder: () => undefined,
    };
    const streams = new Map<'text.delta' | 'reasoning.delta', MaskedStream>();
    const flush = (type: 'text.delta' | 'reasoning.delta'): void => {
      const text = streams.get(type)?.end();
      if (text) send({ type, text });
    };
    const onDelta: Question['onDelta'] = (delta) => {
      if (delta.type === 'text.reset') {
        streams.clear();
        return send(delta);
      }
      const { type } = delta;
      // The reasoning is over once the answer begins.
      if (type === 'text.delta') flush('reasoning.delta');
      const stream = streams.get(type) ?? new MaskedStream(this.#masker.scanner, swaps, vaultOf(scope)?.known);
      streams.set(type, stream);
      const text = stream.push(delta.text);
      if (text) send({ type, text });
    };
    return { onDelta, end: () => streams.keys().forEach(flush) };
  }
}
