// A wait that the caller may decide is put to them as a question. The run holds all the state, so any server can go on.
import { randomUUID } from 'node:crypto';
import {
  type CallToolResult,
  CLIENT_CAPABILITIES_META_KEY,
  type ElicitRequestFormParams,
  inputRequired,
  type InputRequiredResult,
  inputResponse,
  type ServerContext,
} from '@modelcontextprotocol/server';
import { codeOf } from '../../base/errors.ts';
import { toJson } from '../../base/json.ts';
import type { Decision, Wait } from '../../kernel/runtime/run.ts';
import { checkRight } from '../../kernel/runtime/verdicts.ts';
import type { SignedIn } from './host.ts';
import type { Server } from './server.ts';

/** With the same key, a call is not made again: it gives what has become of the first. */
export type KeyedCall = (key?: string) => Promise<{ result: CallToolResult; waits: readonly Wait[] }>;

type Form = ElicitRequestFormParams['requestedSchema'];

/** Some clients accept a form with no fields by themselves, and none must pass for a yes. */
const APPROVAL_FORM: Form = {
  type: 'object',
  properties: { approve: { type: 'boolean', title: 'Approve', default: false } },
  required: ['approve'],
};
const KEY = /^mcp-[\da-f-]{36}$/;

function modesOf({ mcpReq }: ServerContext): { form: boolean; url: boolean } {
  const declared = Reflect.get(mcpReq.envelope ?? {}, CLIENT_CAPABILITIES_META_KEY) as
    | { elicitation?: { form?: object; url?: object } }
    | undefined;
  const { elicitation } = declared ?? {};
  return { form: Boolean(elicitation && (elicitation.form ?? !elicitation.url)), url: Boolean(elicitation?.url) };
}

function questionOf(wait: Wait, modes: ReturnType<typeof modesOf>) {
  const { message } = wait;
  if (wait.kind === 'input' && wait.url)
    return modes.url ? inputRequired.elicitUrl({ message, url: wait.url }) : undefined;
  if (!modes.form) return undefined;
  if (wait.kind === 'input') return inputRequired.elicit({ message, requestedSchema: wait.schema as Form });
  if (wait.kind !== 'approval' || wait.background) return undefined;
  return inputRequired.elicit({ message: `${message}\n${toJson(wait.args)}`, requestedSchema: APPROVAL_FORM });
}

/** Nothing if the question was dismissed, which leaves the wait open. */
function decisionOn({ id, kind }: Wait, { mcpReq }: ServerContext): Decision | undefined {
  const response = inputResponse(mcpReq.inputResponses, id);
  if (response.kind !== 'elicit' || response.action === 'cancel') return undefined;
  if (response.action === 'decline') return { action: 'deny' };
  if (kind === 'input') return { action: 'resolve', result: response.content ?? {} };
  return response.content?.approve === true ? { action: 'approve' } : { action: 'deny' };
}

async function mayDecide({ host }: Server, { user }: SignedIn, { id }: Wait): Promise<boolean> {
  const { services } = host.runtime;
  const row = await services.records.findWait(id, { tenant: services.addresses.tenant(user.tenant) });
  const wait = row && (await services.records.state(row.session))?.waits.get(id);
  try {
    if (wait) checkRight(services, user, wait, 'approve');
    return Boolean(wait);
  } catch (error) {
    if (codeOf(error) === 'forbidden') return false;
    throw error;
  }
}

export async function callAndAsk(
  server: Server,
  caller: SignedIn,
  context: ServerContext,
  call: KeyedCall,
): Promise<CallToolResult | InputRequiredResult> {
  const modes = modesOf(context);
  if (!modes.form && !modes.url) return (await call()).result;
  // The client can write any state. It only ever names a run of its own user, and `decide` checks the rest.
  const state = context.mcpReq.requestState<string>();
  const key = state && KEY.test(state) ? state : `mcp-${randomUUID()}`;
  const asked = Object.keys(context.mcpReq.inputResponses ?? {});

  let outcome = await call(key);
  const answered = outcome.waits.find(({ id }) => asked.includes(id));
  const decision = answered && decisionOn(answered, context);
  if (answered && decision) {
    await caller.harness.decide(answered.id, decision);
    outcome = await call(key);
  }
  for (const wait of answered && !decision ? [] : outcome.waits) {
    const question = wait.id !== answered?.id && questionOf(wait, modes);
    if (question && (await mayDecide(server, caller, wait)))
      return inputRequired({ inputRequests: { [wait.id]: question }, requestState: key });
  }
  return outcome.result;
}
