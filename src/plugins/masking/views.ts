// What callers of the API see of sensitive values.
import { type User, userOf } from '../../base/identity.ts';
import { isRecord } from '../../base/json.ts';
import type { Message } from '../../base/messages/message.ts';
import type { KernelApi } from '../../kernel/api/harness.ts';
import { viewThrough } from '../../kernel/api/view-through.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { RunEvent } from '../../kernel/runtime/records.ts';
import type { Decision, Run } from '../../kernel/runtime/run.ts';
import { DIRECT_CALL } from '../../kernel/workflows/direct-call.ts';
import { withFallbacks } from '../../tools/fallbacks.ts';
import { hideMarkedFields } from './calls.ts';
import { type MaskingState, type MaskingEvent, valuesIn } from './events.ts';
import type { Masker } from './masker.ts';

const isOwner = (reader: User | undefined, { user }: Pick<Run, 'user'>): boolean =>
  reader?.id === user.id && reader.tenant === user.tenant;

/** Puts the real value back wherever an edit left what the person was shown. */
function withRealValues(edited: unknown, real: unknown, shown: unknown): unknown {
  if (JSON.stringify(edited) === JSON.stringify(shown)) return real;
  if (Array.isArray(edited) && Array.isArray(real) && Array.isArray(shown)) {
    // Items may have been removed or moved, and two masked ones may look alike.
    return edited.map((item, at) => {
      const alike = shown.flatMap((each, index) => (JSON.stringify(each) === JSON.stringify(item) ? [index] : []));
      const from = alike.length === 1 ? alike[0]! : edited.length === shown.length ? at : -1;
      return from < 0 ? item : withRealValues(item, real[from], shown[from]);
    });
  }
  if (!isRecord(edited) || !isRecord(real) || !isRecord(shown)) return edited;
  return Object.fromEntries(
    Object.entries(edited).map(([key, item]) => [key, withRealValues(item, real[key], shown[key]) ?? item]),
  );
}

const withoutValues = (event: RunEvent<MaskingEvent>): RunEvent<MaskingEvent> =>
  event.type === 'pii.masked' ? { ...event, values: event.values.map((each) => ({ ...each, value: '***' })) } : event;

/** `underWay` gives the state of a run that this process is driving, if it has masked anything. */
export function maskedApi(
  host: Host,
  masker: Masker,
  underWay: (runId: string) => MaskingState | undefined,
  viewer: User | undefined,
  base: KernelApi,
): Partial<KernelApi> {
  async function stateOf(sessionId: string) {
    const { leases, records } = host.runtime;
    return leases.find(sessionId)?.state ?? (await records.state(sessionId));
  }
  const valuesOf = async (user: User, session: string): Promise<MaskingState | undefined> =>
    valuesIn(await stateOf(host.runtime.addresses.session(user, session)));
  const show = <T>(data: T, isOwn: boolean, state?: MaskingState): T =>
    isOwn ? masker.forOwner(data, state) : masker.forPeople(data, state);

  async function run(given: Run, reader: User | undefined, isListed = false): Promise<Run> {
    const isOwn = isOwner(reader, given);
    const { input, text, progress } = given;
    // No code chose what a direct call gives its user.
    const called = given.workflow === DIRECT_CALL.name && isRecord(input) ? String(input.tool) : undefined;
    const output = called ? hideMarkedFields(withFallbacks(host.deployment.tools, called), given.output) : given.output;
    const isPlain = (data: unknown): boolean => masker.forPeople(data) === data;
    if (
      !given.sensitive &&
      isPlain(text) &&
      output === given.output &&
      isPlain(output) &&
      isPlain(progress) &&
      (isOwn ? masker.showPlaceholders(input) === input : isPlain(input))
    )
      return given;
    const state = (isOwn ? underWay(given.id) : undefined) ?? (await valuesOf(given.user, given.session));
    return {
      ...given,
      input: isOwn ? masker.showPlaceholders(input, state) : masker.forPeople(input, state),
      text: show(text, isOwn, state),
      ...(progress && { progress: show(progress, isOwn, state) }),
      ...(output !== undefined && { output: showOutput() }),
    };

    function showOutput(): unknown {
      // A workflow's output is what its code chose to give its user.
      if (given.workflow) return isOwn && !called ? output : show(output, isOwn, state);
      // An agent's was accepted with only values that its user may see. Whoever submitted the task needs them too.
      return isOwn || (!reader && !isListed) ? masker.showPlaceholders(output, state) : show(output, isOwn, state);
    }
  }

  const api = viewThrough<MaskingEvent>(base, viewer, {
    run,
    live: (event, reader, runId) =>
      event.type === 'text.delta' || event.type === 'reasoning.delta'
        ? { ...event, text: masker.showPlaceholders(event.text, runId && reader ? underWay(runId) : undefined) }
        : event,
    async events(events, runId) {
      const { user, session } = await base.runs.get(runId);
      const state = await valuesOf(user, session);
      return events.map((event) => showEvent(withoutValues(event), isOwner(viewer, { user }), state));
    },
  });

  /** Ids, times and digests are Longrein's own, and may look like anything. */
  function showEvent(
    event: RunEvent<MaskingEvent>,
    isOwn: boolean,
    state: MaskingState | undefined,
  ): RunEvent<MaskingEvent> {
    if (event.type === 'pii.masked') return event;
    const { atMs, seq, ...rest } = event;
    return { ...show(rest, isOwn, state), atMs, seq } as RunEvent;
  }

  /** The bytes of a file cannot be masked here, so they are left out. */
  function forStaff(message: Message, state: MaskingState | undefined): Message {
    const {
      files: _files,
      reasoning: _reasoning,
      ...rest
    } = message as Message & { files?: unknown; reasoning?: unknown };
    return masker.forPeople(rest as Message, state);
  }

  async function withRealArgs(waitId: string, decision: Decision): Promise<Decision> {
    if (!isRecord(decision) || decision.action !== 'approve' || decision.args === undefined) return decision;
    const row = typeof waitId === 'string' ? await host.runtime.records.findWait(waitId) : undefined;
    const wait = row && (await stateOf(row.session))?.waits.get(waitId);
    if (!wait || !JSON.stringify(wait.args ?? '').includes('***')) return decision;
    return { ...decision, args: withRealValues(decision.args, wait.input, wait.args) };
  }

  return {
    ...api,
    runs: {
      ...api.runs,
      list: async (filter) => Promise.all((await base.runs.list(filter)).map((each) => run(each, viewer, true))),
    },
    decide: async (waitId, decision, options) => api.decide(waitId, await withRealArgs(waitId, decision), options),
    sessions: {
      ...base.sessions,
      async *events(session, options = {}) {
        const owner = options.user ?? viewer ?? userOf(options);
        const isOwn = isOwner(viewer ?? owner, { user: owner });
        for await (const event of base.sessions.events(session, options)) {
          const isAsWritten = isOwn && (event.type === 'message' || (event.type === 'reply' && event.by));
          if (!('text' in event) || isAsWritten) yield event;
          else yield { ...event, text: show(event.text, isOwn, await valuesOf(owner, session)) };
        }
      },
      async messages(session, options = {}) {
        const messages = await base.sessions.messages(session, options);
        const owner = options.user ?? viewer ?? userOf(options);
        const state = await valuesOf(owner, session);
        if (viewer && !isOwner(viewer, { user: owner })) return messages.map((message) => forStaff(message, state));
        return messages.map((message) => {
          // Staff have chosen what to tell the user.
          if (message.role === 'assistant' && message.by !== undefined) return message;
          if (message.role === 'user' && !message.note)
            return { ...message, content: masker.showPlaceholders(message.content, state) };
          const content = masker.forOwner(message.content, state);
          const calls = message.role === 'assistant' && message.calls;
          const ran = message.role === 'assistant' && message.providerCalls;
          return {
            ...message,
            content,
            ...(calls && { calls: masker.forOwner(calls, state) }),
            ...(ran && { providerCalls: masker.forOwner(ran, state) }),
          };
        });
      },
    },
  };
}
