// What a model was sent. It is made again from the journal, by the code that made it, and none of the user's runs.
import { LongreinError } from '../../base/errors.ts';
import type { Message, ToolCall } from '../../base/messages/message.ts';
import type { Agent } from '../../kernel/agents/agent.ts';
import { AgentProducer, revisionOf } from '../../kernel/agents/producer.ts';
import { applyChange, type Subject } from '../../kernel/agents/request-change.ts';
import type { RequestChange } from '../../kernel/runtime/events.ts';
import { HookRunner } from '../../kernel/runtime/hooks.ts';
import { stack } from '../../kernel/runtime/middleware.ts';
import { RunScope } from '../../kernel/runtime/scope.ts';
import { type SessionState } from '../../kernel/runtime/state.ts';
import type { JsonSchema, ModelRequest, ModelSettings, ToolSpec } from '../../models/model.ts';
import { type ContextState, contextEvents } from '../context/events.ts';
import type { EvalsHost } from './host.ts';
import type { RecordedEvent } from './recorded.ts';
import { masked } from './recording.ts';
import { setStage } from './stage.ts';

export type SentMessage = Pick<Message, 'role' | 'content'> & {
  name?: string;
  calls?: ToolCall[];
  files?: { name?: string; mediaType: string; bytes: number }[];
};

export type SentRequest = {
  instructions: string;
  /** One that has left the config has only its name. */
  tools: (Partial<ToolSpec> & { name: string })[];
  messages: SentMessage[];
  settings: ModelSettings;
  outputSchema?: JsonSchema;
  /** Empty when this is exactly the request. */
  inexact: ('definitions' | 'hook')[];
};

type Moment = {
  state: SessionState;
  /** A step's tools are chosen before its history is compacted. */
  uncompacted?: ContextState;
  change?: RequestChange;
  /** What `change` may be a difference from. */
  previous?: readonly Message[];
};

const NO_AGENT = { routes: [], colleagues: [], settings: {} } as unknown as Agent;
const WHILE_ASKING = /^(pii\.|guardrail\.|toolbox\.routed|context\.measured|model\.(routed|recalled|consulted))/;

const endsRequest = (event: RecordedEvent): boolean =>
  event.type === 'model.answered' ||
  event.type === 'model.interrupted' ||
  (event.type === 'model.failed' && event.purpose === undefined);

async function momentOf(
  { runtime, journal }: EvalsHost,
  runId: string,
  number: number,
): Promise<Moment & { id: string }> {
  const run = await runtime.records.findRun(runId);
  const row = run && (await journal.store.readSession(run.session));
  const moment: Moment = { state: runtime.services.folder.initial() };
  const { state } = moment;
  // What the answer brings to light was not known to the request.
  const whileAsking: RecordedEvent[] = [];
  let [left, rewritten] = [number, [] as readonly Message[]];

  function take(event: RecordedEvent): boolean {
    if (endsRequest(event) && state.run?.task.runId === runId && --left === 0) return false;
    if (WHILE_ASKING.test(event.type)) return whileAsking.push(event) > 0;
    if (event.type === 'context.compacted') moment.uncompacted ??= { ...contextEvents.of(state) };
    for (const each of [...whileAsking.splice(0), event]) runtime.services.folder.fold(state, each);
    if (event.type === 'request.changed') {
      Object.assign(moment, { change: event, previous: rewritten });
      const given = { instructions: '', messages: state.history, tools: [], settings: {} };
      if (event.parts?.messages) rewritten = applyChange(given, event, rewritten).messages;
    } else if (event.type === 'context.compacted' || event.type === 'context.replaced') moment.change = undefined;
    else if (/^(model\.answered|run\.(started|recovered|resumed))$/.test(event.type))
      moment.change = moment.uncompacted = undefined;
    return true;
  }

  if (row) await journal.read<RecordedEvent>(row, 0, (events) => events.every(take));
  if (row && left === 0) return { ...moment, id: row.id };
  throw new LongreinError('request_not_found', `The run has no request ${number}.`, 'They count from 1.');
}

async function makeAgain(host: EvalsHost, sessionId: string, moment: Moment, agent: Agent) {
  const { state, uncompacted = contextEvents.of(state), change, previous } = moment;
  const { services, session, middlewareOf, close } = await setStage(host, sessionId, state);
  const made = Promise.withResolvers<ModelRequest>();
  const ask = (_: RunScope, { request }: { request: ModelRequest }) => (made.resolve(request), Promise.reject());
  const compacted = contextEvents.of(state);
  const fit = (): void => void (state.plugins[contextEvents.name] = compacted);
  services.middleware = {
    ...stack([...middlewareOf(host.replayed.request), { ask }]),
    tools: services.middleware.tools,
    fit: [fit],
  };
  state.plugins[contextEvents.name] = uncompacted;
  const beforeModelInvoke = change && ((given: Subject) => applyChange(given, change, previous));
  services.hooks = new HookRunner([{ beforeModelInvoke }], services.log);
  const scope = new RunScope(services, session, Object.assign(state.run!, { planIsStale: false }));
  await new AgentProducer(scope, (name) => (name === scope.run.task.name ? agent : host.deployment.agents.get(name)!))
    .think()
    .catch(made.reject);
  scope.end(false);
  await close();
  return made.promise;
}

/** Files are large, and a provider's reasoning state is opaque. */
function withoutBytes(message: Message): SentMessage {
  const files = message.role === 'assistant' ? undefined : message.files;
  const sizes = files?.map(({ data, ...file }) => ({ ...file, bytes: Buffer.byteLength(data, 'base64') }));
  return Object.assign({}, message, { reasoning: undefined, attachments: undefined, files: sizes });
}

/** `number` counts the run's requests for a step from 1, failed ones too. The caller has checked who may read it. */
export async function sentRequest(host: EvalsHost, runId: string, number: number): Promise<SentRequest> {
  const { id, ...moment } = await momentOf(host, runId, number);
  const { state, change } = moment;
  const { agents, tools: registry } = host.deployment;
  const { plan = { instructions: '', tools: [], revision: '' }, run } = state;
  const agent = agents.get(run!.task.name) ?? NO_AGENT;
  const planned = { instructions: plan.instructions, tools: plan.tools.flatMap((name) => registry.get(name) ?? []) };
  const isAsPlanned = revisionOf(planned, agent, agent.stages?.get(run!.stage ?? '')) === plan.revision;
  const { instructions, tools, messages, settings, outputSchema } = await makeAgain(host, id, moment, agent);
  return {
    // They have passed the masking middleware, as they did on their way to the model.
    instructions,
    messages: messages.map(withoutBytes),
    tools: [...tools, ...plan.tools.filter((name) => !registry.get(name)).map((name) => ({ name }))],
    settings: masked(host, moment, settings),
    outputSchema,
    inexact: [...(isAsPlanned ? [] : ['definitions' as const]), ...(change && !change.parts ? ['hook' as const] : [])],
  };
}
