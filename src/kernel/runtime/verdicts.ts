// Whether a decision may be made, and what it then says.
import { LongreinError, messageOf } from '../../base/errors.ts';
import { checkUser, type User } from '../../base/identity.ts';
import { digestValue, isRecord, toStorable } from '../../base/json.ts';
import { isGranted } from '../../base/permissions.ts';
import { findExcess } from '../../base/size.ts';
import { checkArguments } from '../../tools/arguments.ts';
import { countFor } from './approval-policy.ts';
import { checkAnswer } from './call/ask-user.ts';
import { resultOf } from './call/result.ts';
import type { Edit, Verdict } from './events.ts';
import type { Decision } from './run.ts';
import type { Services } from './scope.ts';
import { isApproval, type SessionState, type WaitState } from './state.ts';
import { identityOf, waitView } from './views.ts';

export const DECIDE = 'waits:decide';
const LONGEST_NOTE = 100_000;

const invalid = (problem: string, hint: string): LongreinError => new LongreinError('invalid_decision', problem, hint);

/** The user who decides, or nothing for the operator. */
export function deciderOf(decision: Decision): User | undefined {
  if ('user' in decision) return checkUser(decision.user);
  if (decision.operator === true) return undefined;
  throw invalid('The decision does not say who made it.', 'Pass `user`, or `operator: true` from trusted code.');
}

const forbidden = (problem: string, hint: string): LongreinError => new LongreinError('forbidden', problem, hint);

/** The decider is of the run's tenant. */
export function checkRight({ roles, clock }: Services, decider: User, wait: WaitState, action: string): void {
  const asker = wait.task.user.id;
  const isAsker = decider.id === asker;
  if (action === 'withdraw' && isAsker) return;
  if (action === 'withdraw') throw forbidden(`Only the user "${asker}" may withdraw this request.`, 'Deny it instead.');
  // Connecting their own account, a tool's question and a confirmation are the user's own business.
  if (isAsker && (wait.kind === 'authorization' || wait.kind === 'input' || wait.confirm === 'user')) return;
  if (wait.confirm === 'user' && action !== 'deny')
    throw forbidden(`Only the user "${asker}" may confirm this.`, 'Ask them, or deny it.');
  if (isAsker && wait.kind === 'unknown-outcome') {
    // To say that nothing happened would pay them twice.
    const problem = `The user "${asker}" made this call, and may not say what became of it.`;
    throw forbidden(problem, 'Somebody else must check, or the operator.');
  }

  const { escalation } = wait;
  const isEscalatedTo = escalation && escalation.atMs <= clock.nowMs() && isGranted(roles, decider, escalation.by);
  const missing = [DECIDE, (!isEscalatedTo && wait.by) || DECIDE].find((each) => !isGranted(roles, decider, each));
  if (missing) {
    const hint = `Give one of the user's roles the permission "${missing}" under \`roles\`.`;
    throw forbidden(`The user "${decider.id}" may not decide this wait.`, hint);
  }
  if (isAsker && wait.notBySelf && action === 'approve') {
    const hint = 'Somebody else must, unless the approval has `self: true`.';
    throw forbidden(`The user "${decider.id}" asked for this call, and may not approve it.`, hint);
  }
}

export const waitChanged = (id: string): LongreinError =>
  new LongreinError(
    'wait_changed',
    `The wait ${id} has changed since it was read: its arguments were edited, or the user has written.`,
    'Read it again with `waits.get`, and decide on what it says now.',
  );

export const alreadyApproved = ({ id }: WaitState): LongreinError =>
  new LongreinError(
    'already_approved',
    `You have approved the wait ${id} already.`,
    'Somebody else must approve it too.',
  );

/** A wrong edit is the decider's to mend, so it is refused now and leaves the wait open. Nothing if it changes nothing. */
async function checkEdit(
  { tools, middleware }: Services,
  state: SessionState,
  wait: WaitState,
  given: unknown,
): Promise<{ args: unknown; edit?: Edit } | undefined> {
  if (wait.kind === 'limit') throw invalid('This wait has no arguments to edit.', 'Decide it without `args`.');
  if (wait.confirm) throw invalid('A confirmation cannot change the call.', 'Decide it without `args`.');
  const tool = isApproval(wait) ? tools.find(wait.tool ?? '') : undefined;
  if (!tool) return { args: given };
  const checked = await checkArguments(tool, given, wait.task);
  if ('problem' in checked) {
    throw invalid(`The edited arguments are wrong: ${checked.problem}.`, `Make them fit the schema of ${tool.name}.`);
  }
  const args = { ...(given as Record<string, unknown>) };
  for (const name of Object.keys(tool.bind ?? {})) {
    const asItWas = [checked.input, wait.input, wait.args].map((each) => digestValue([isRecord(each) && each[name]]));
    if (name in args && !asItWas.includes(digestValue([args[name]])))
      throw invalid(
        `"${name}" is bound to the user's identity, and cannot be edited.`,
        'Leave it as it is, or deny the call.',
      );
    delete args[name];
  }
  if (digestValue(checked.input) === digestValue(wait.input)) return undefined;
  const shown = middleware.show.reduce((so, show) => show({ state }, so), toStorable(checked.args));
  try {
    const count = (tool.approval && countFor(tool.approval, checked.args)) ?? 1;
    return { args, edit: { input: checked.input, args: shown, count } };
  } catch (error) {
    throw invalid(
      `It is not known how many must approve the edited call: ${messageOf(error)}`,
      'Mend `approval.count`.',
    );
  }
}

export async function verdictOf(
  services: Services,
  state: SessionState,
  wait: WaitState,
  decision: Decision,
  decider: User | undefined,
): Promise<{ verdict: Verdict; edit?: Edit }> {
  const { action, note, version } = decision;
  const { actions } = waitView(state, wait);
  if (version !== undefined && !Number.isInteger(version))
    throw invalid('`version` is not a whole number.', "Pass the wait's `version`.");
  if (action === 'withdraw' ? !isApproval(wait) : !actions.includes(action)) {
    const hint =
      actions.length > 0 ? `Use one of: ${actions.join(', ')}.` : 'It ends by itself; to end it now, cancel the run.';
    throw invalid(`A wait of kind ${wait.kind} does not take the action "${action}".`, hint);
  }
  for (const [key, owner] of [
    ['args', 'approve'],
    ['result', 'resolve'],
  ] as const) {
    if (action !== owner && Reflect.get(decision, key) !== undefined)
      throw invalid(`"${action}" takes no \`${key}\`.`, `Leave it out: only "${owner}" does.`);
  }
  if (note !== undefined && typeof note !== 'string') throw invalid('`note` is not text.', 'Pass a string.');
  for (const key of ['note', 'args', 'result']) {
    const excess = findExcess(Reflect.get(decision, key), key === 'note' ? LONGEST_NOTE : undefined);
    if (excess) throw invalid(`\`${key}\` is ${excess}.`, 'Send less, as plain data.');
  }
  const verdict: Verdict = { action, note, by: decider ? identityOf(decider) : 'operator' };
  if (decision.action === 'resolve') {
    if (!('result' in decision))
      throw invalid('`resolve` needs a `result`.', 'Pass what the call returned, or a line that says what happened.');
    verdict.result = resultOf(await checkAnswer(wait, decision.result));
  }
  if (decision.action !== 'approve' || decision.args === undefined) return { verdict };
  const { args, edit } = (await checkEdit(services, state, wait, toStorable(decision.args))) ?? {};
  return { verdict: { ...verdict, args }, edit };
}
