// What a trial says about the user's tools, beside the trial in which nothing went wrong.
import type { Fault, Observed } from './probe.ts';
import type { Outcome } from './trial.ts';
import type { DrillFinding, FindingCode } from './types.ts';

export type Found = Omit<DrillFinding, 'trial'>;

const found = (code: FindingCode, tool: string, problem: string, fix: string): Found => ({
  code,
  tool,
  message: `${tool} ${problem}`,
  fix,
});

const LOOK_UP = 'Look the call up by `call.idempotencyKey`, or by its own business key, where the receiver keeps it.';

export function* judgeBaseline({ calls }: Outcome): Generator<Found> {
  for (const { name, effect, changes, actedAndDeniedIt } of calls.values()) {
    if (effect === 'read' && changes !== 0)
      yield found('effect_misdeclared', name, 'is declared a read, and has an effect.', "Declare `effect: 'write'`.");
    if (actedAndDeniedIt) {
      const fix = 'Throw a ToolError only if nothing has happened. Any other error leaves the outcome unknown.';
      yield found('effect_misdeclared', name, 'threw a ToolError after it had taken effect.', fix);
    }
  }
}

function findWrongCheck({ name, checks }: Observed): Found | undefined {
  for (const { said, hadLanded, changes } of checks) {
    if (changes !== 0)
      return found('reconcile_wrong', name, 'has a `reconcile` with an effect of its own.', 'Let it only read.');
    if (typeof said === 'string') {
      const fix = 'Let it return { happened: false } when the receiver has no such record.';
      return found('cannot_settle', name, `has a \`reconcile\` that fails: ${said}`, fix);
    }
    if (said === hadLanded) continue;
    const problem = said
      ? 'has a `reconcile` that says "happened" of a call that never arrived, so the call is lost.'
      : 'has a `reconcile` that says "not happened" of a call that did, so it is sent again.';
    return found('reconcile_wrong', name, problem, LOOK_UP);
  }
  return undefined;
}

function judgeCall(call: Observed, usual: Observed, fault: Fault, isUnknown: boolean): Found | undefined {
  const { name, effect, hasOnce } = call;
  const wrongCheck = findWrongCheck(call);
  if (wrongCheck) return wrongCheck;
  if (isUnknown && call.checks.length === 0 && fault.kind !== 'late') {
    const fix = "Add a `reconcile`. If the receiver drops a repeated key, declare `effect: 'idempotent'` instead.";
    return found('cannot_settle', name, 'has no way to find out whether a call happened, so a person must.', fix);
  }
  if (Math.abs(call.changes) <= Math.abs(usual.changes)) return undefined;
  if (fault.kind === 'second-session') {
    const fix = 'Make the key of the business alone, such as the order. Leave out the session, the run and the time.';
    return hasOnce ? found('once_unstable', name, 'ran again in a second session, despite `once`.', fix) : undefined;
  }
  const problem =
    effect === 'idempotent'
      ? 'is declared idempotent, and a second try had a second effect.'
      : 'took effect twice when a late request arrived after its retry.';
  const fix = 'Send `call.idempotencyKey`, and have the receiver drop a key that it has seen.';
  return found('key_ignored', name, problem, fix);
}

function* judgeCompensations({ run, calls, wasEscalated }: Outcome): Generator<Found> {
  if (run.status !== 'failed') return;
  const all = [...calls.values()];
  // With no compensation at all, a workflow that hands its failures to a person has left the undoing to them.
  const undoesItself = !wasEscalated || all.some(({ isUndoable }) => isUndoable);
  for (const { step, changes, isUndoable, isCompensation } of all) {
    if (step === undefined || changes === 0 || isCompensation) continue;
    const undoing = all.filter((each) => each.isCompensation && each.step?.startsWith(`${step}/undo`));
    const error = undoing.at(-1)?.error;
    if (!isUndoable && undoesItself) {
      const fix = 'Give the step a `compensate`. If it is meant to stay, list it under `accept`.';
      yield found('compensation_missing', step, 'stays done when a later step fails the workflow.', fix);
    } else if (error !== undefined) {
      const fix = "Mend it. It gets the step's result as the journal holds it.";
      yield found('compensation_fails', step, `has a compensation that fails: ${error}`, fix);
    } else if (isUndoable && undoing.every((each) => each.changes === 0)) {
      const fix = 'Check that it names the right record, and that `effects` sees what it does.';
      yield found('compensation_fails', step, 'has a compensation that changes nothing.', fix);
    }
  }
}

const unexplained = ({ changes, calls }: Outcome): number =>
  calls
    .values()
    .flatMap((call) => [call, ...call.checks])
    .reduce((left, each) => left - each.changes, changes);

export function* judge(trial: Outcome, baseline: Outcome, fault: Fault): Generator<Found> {
  if (fault.kind === 'refusal') return yield* judgeCompensations(trial);
  for (const [place, call] of trial.calls) {
    const usual = baseline.calls.get(place);
    const finding = usual && judgeCall(call, usual, fault, trial.unknown.has(call));
    if (finding) yield finding;
  }
  // Reads are measured only in the baseline.
  const isClean = baseline.calls.values().every(({ effect, changes }) => effect !== 'read' || changes === 0);
  if (isClean && fault.kind !== 'second-session' && unexplained(trial) > unexplained(baseline)) {
    const fix = "A workflow's code and hooks run again after a crash. Move what acts into a step or a tool.";
    const name = trial.run.workflow ?? trial.run.agent ?? '';
    yield found('effect_outside_call', name, 'repeats an effect that belongs to no call.', fix);
  }
}
