// Whether a decision may be made, and what it then says.
import { LongreinError } from '../../base/errors.ts';
import { checkUser, type User } from '../../base/identity.ts';
import { toStorable } from '../../base/json.ts';
import { isGranted } from '../../base/permissions.ts';
import { findExcess } from '../../base/size.ts';
import { checkArguments } from '../../tools/arguments.ts';
import { checkAnswer } from './call/ask-user.ts';
import { resultOf } from './call/result.ts';
import type { Verdict } from './events.ts';
import type { Decision, Wait } from './run.ts';
import type { Services } from './scope.ts';
import type { WaitState } from './state.ts';
import { identityOf } from './views.ts';

export const DECIDE = 'waits:decide';
const LONGEST_NOTE = 100_000;

const invalid = (problem: string, hint: string): LongreinError => new LongreinError('invalid_decision', problem, hint);

/** The user who decides, or nothing for the operator. */
export function deciderOf(decision: Decision): User | undefined {
  if ('user' in decision) return checkUser(decision.user);
  if (decision.operator === true) return undefined;
  throw invalid('The decision does not say who made it.', 'Pass `user`, or `operator: true` from trusted code.');
}

/** The decider is of the run's tenant. */
export function checkRight({ roles }: Services, decider: User, wait: WaitState, action: string): void {
  const isAsker = decider.id === wait.task.user.id;
  // Connecting their own account, and a tool's question, are the user's own business.
  if (isAsker && (wait.kind === 'authorization' || wait.kind === 'input')) return;
  if (wait.confirm === 'user' && isAsker) return;
  if (wait.confirm === 'user' && action === 'approve') {
    const problem = `Only the user "${wait.task.user.id}" may confirm this call.`;
    throw new LongreinError('forbidden', problem, 'Ask them, or deny it.');
  }
  if (isAsker && wait.kind === 'unknown-outcome') {
    // To say that nothing happened would pay them twice.
    const problem = `The user "${decider.id}" made this call, and may not say what became of it.`;
    throw new LongreinError('forbidden', problem, 'Somebody else must check, or the operator.');
  }
  const missing = [DECIDE, wait.by ?? DECIDE].find((permission) => !isGranted(roles, decider, permission));
  if (missing) {
    const hint = `Give one of the user's roles the permission "${missing}" under \`roles\`.`;
    throw new LongreinError('forbidden', `The user "${decider.id}" may not decide this wait.`, hint);
  }
  if (isAsker && wait.notBySelf && action === 'approve') {
    throw new LongreinError(
      'forbidden',
      `The user "${decider.id}" asked for this call, and may not approve it.`,
      'Somebody else must, unless the approval has `self: true`.',
    );
  }
}

/** A wrong edit is the decider's to mend, so it is refused now and leaves the wait open. */
async function checkEdit({ tools }: Services, wait: WaitState, args: unknown): Promise<void> {
  if (wait.kind === 'limit') throw invalid('This wait has no arguments to edit.', 'Decide it without `args`.');
  if (wait.confirm) throw invalid('A confirmation cannot change the call.', 'Decide it without `args`.');
  const tool = wait.terms === undefined ? undefined : tools.get(wait.tool ?? '');
  const checked = tool && (await checkArguments(tool, args, wait.task));
  if (checked && 'problem' in checked) {
    throw invalid(`The edited arguments are wrong: ${checked.problem}.`, `Make them fit the schema of ${tool.name}.`);
  }
}

export async function verdictOf(
  services: Services,
  wait: WaitState,
  { actions }: Wait,
  decision: Decision,
  decider: User | undefined,
): Promise<Verdict> {
  const { action, note } = decision;
  if (!actions.includes(action)) {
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
  if (decision.action === 'approve' && decision.args !== undefined) {
    verdict.args = toStorable(decision.args);
    await checkEdit(services, wait, verdict.args);
  }
  return verdict;
}
