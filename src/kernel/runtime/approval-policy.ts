// Who must say yes to a wait, and how they are chased. Tools and `flow.ask` share it.
import type { ApprovalPolicy } from '../../tools/approval.ts';
import type { OpenedWait } from './events.ts';
import type { RunScope } from './scope.ts';
import type { WaitState } from './state.ts';

/** How many must approve these arguments. It throws if the tool's function gives no such number. */
export function countFor({ count }: ApprovalPolicy, args: unknown): number | undefined {
  if (typeof count !== 'function') return count;
  const given = count(structuredClone(args));
  if (Number.isInteger(given) && given >= 1) return given;
  throw new TypeError(`approval.count gave ${given}, which is not a whole number from 1`);
}

export function askStaff(
  { services, run }: RunScope,
  { by, self, remindMs, escalate }: ApprovalPolicy,
  count: number | undefined,
): Partial<OpenedWait> {
  return {
    by,
    count,
    notBySelf: !(self || run.task.selfApproval) || undefined,
    remindMs,
    escalation: escalate && { by: escalate.by, atMs: services.clock.nowMs() + escalate.afterMs },
  };
}

export function askToConfirm(scope: RunScope, policy: ApprovalPolicy): Partial<OpenedWait> {
  if (!scope.run.task.unattended) return { confirm: 'user', remindMs: policy.remindMs };
  return { ...askStaff(scope, policy, undefined), by: undefined, confirm: 'staff' };
}

export const reminderAtMs = ({ remindMs = Infinity, remindedAtMs, createdAtMs }: WaitState): number =>
  (remindedAtMs ?? createdAtMs) + remindMs;

export const escalationAtMs = ({ escalation, escalated }: WaitState): number =>
  escalation && !escalated ? escalation.atMs : Infinity;
