// The call pipeline up to the start. Each step lets the call through, or stops it with a result or a wait.
import { digestValue, toStorable } from '../../../base/json.ts';
import { checkArguments, parseArguments, showRightArguments, type Wrong } from '../../../tools/arguments.ts';
import { findBar } from '../../../tools/registry.ts';
import type { Tool } from '../../../tools/tool.ts';
import type { CallResult, CallState } from '../events.ts';
import { Refusal } from '../hooks.ts';
import { findDone, onlyReads } from '../ledger/ledger.ts';
import type { Spared } from '../ledger/repeats.ts';
import type { Admitted } from '../middleware.ts';
import type { RunScope } from '../scope.ts';
import { passApproval } from './approval.ts';
import { callerOf } from './context.ts';

const refused = (reason: string): CallResult => ({ outcome: 'refused', content: `Not run: ${reason}` });

async function explain(scope: RunScope, tool: Tool, { outcome, problem }: Wrong): Promise<CallResult> {
  if (outcome === 'refused') return refused(`${problem}.`);
  const example = await showRightArguments(tool, callerOf(scope));
  return { outcome, content: `Not run: the arguments for ${tool.name} are wrong: ${problem}. ${example}` };
}

/** Binds and validates. Middleware that changes a call's arguments passes them through here again. */
export async function checkCall(scope: RunScope, tool: Tool, given: unknown): Promise<Admitted | CallResult> {
  const checked = await checkArguments(tool, given, callerOf(scope));
  if ('problem' in checked) return explain(scope, tool, checked);
  return { input: checked.input, args: checked.args, tool, fingerprint: digestValue([tool.name, checked.args]) };
}

/** Permissions and arguments. This runs before every try, since the config may have changed during a wait. */
async function authorize(scope: RunScope, tool: Tool, call: CallState): Promise<Admitted | CallResult> {
  const bar = findBar(tool, scope.run.task.user, scope.services.roles);
  if (bar) return refused(`${bar}.`);
  if (call.input !== undefined) return checkCall(scope, tool, call.input);
  if (call.cutOff)
    return { outcome: 'invalid', content: 'Not run: the output limit cut this call off. Make it shorter.' };
  let text = call.arguments;
  for (const handler of scope.services.middleware.arguments) {
    const changed = await handler(scope, call, tool, text);
    if (typeof changed !== 'string') return changed;
    text = changed;
  }
  const read = parseArguments(text);
  return 'problem' in read ? explain(scope, tool, read) : checkCall(scope, tool, read.parsed);
}

async function askHook(scope: RunScope, call: CallState, admitted: Admitted): Promise<Admitted | CallResult> {
  const { tool, args } = admitted;
  const subject = { tool: tool.name, effect: tool.effect, callId: call.id, args };
  const guarded = await scope.services.hooks.guard('onToolCall', subject, scope.context, scope.stopping);
  if (guarded instanceof Refusal) return refused(guarded.reason);
  const isUnchanged = digestValue([tool.name, guarded.args]) === admitted.fingerprint;
  return isUnchanged ? admitted : checkCall(scope, tool, toStorable(guarded.args));
}

/** A proposed call's checks, up to its approval. */
export async function check(scope: RunScope, tool: Tool, call: CallState): Promise<Admitted | CallResult> {
  let admitted = await authorize(scope, tool, call);
  // What a person has said yes to is already as the hook left it.
  const isAgreed = call.approved ? call.approved === 'as-asked' : call.confirmedTerms !== undefined;
  if ('tool' in admitted && !isAgreed && scope.services.hooks.has('onToolCall')) {
    admitted = await askHook(scope, call, admitted);
  }
  for (const handler of scope.services.middleware.admit)
    if ('tool' in admitted) admitted = await handler(scope, call, admitted);
  return admitted;
}

/** Takes a call on from its checks. Returns nothing when it now waits for approval. */
export async function admit(
  scope: RunScope,
  call: CallState,
  admitted: Admitted | CallResult,
  screenOnly: boolean,
): Promise<Admitted | CallResult | Spared | undefined> {
  if ('outcome' in admitted) return admitted;
  // Ahead of its turn, it is not yet known what the writes before it will do.
  const done = screenOnly || onlyReads(admitted) ? undefined : await findDone(scope, call, admitted);
  if (done) return done;
  return passApproval(scope, call, admitted);
}

/** The checks before a further try. An approval that no longer fits is asked for again, unless a try's outcome is unknown. */
export async function readmit(
  scope: RunScope,
  tool: Tool,
  call: CallState,
): Promise<Admitted | CallResult | undefined> {
  const admitted = await authorize(scope, tool, call);
  return 'tool' in admitted && call.approved && !call.inDoubt ? passApproval(scope, call, admitted) : admitted;
}
