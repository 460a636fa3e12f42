// `withdraw_request`, which a model is offered while its session has a request that is pending.
import { ToolError } from '../../base/errors.ts';
import type { Tool } from '../../tools/tool.ts';
import { withdrawableWaits } from '../runtime/follow-ups.ts';
import type { RunScope } from '../runtime/scope.ts';
import { ownTool, textSpec } from './own-tool.ts';

export const WITHDRAW = textSpec(
  'withdraw_request',
  'Withdraws a pending call, so that it can no longer be approved. Use it only when the user no longer wants that call.',
  { call: { description: 'The id in its "Pending" result, such as call_3.' } },
);

export const withdrawTool = (scope: RunScope): Tool =>
  ownTool<'call'>(WITHDRAW, ({ call }) => {
    const open = withdrawableWaits(scope.session.state);
    const waits = open.filter(({ callId, pendingCall }) => callId === call || pendingCall?.parent?.id === call);
    if (waits.length === 0) {
      const others = open.map(({ callId, tool }) => `${callId} (${tool})`).join(', ') || 'none';
      throw new ToolError(`Nothing was withdrawn: that call is not open, and may have been decided. Open: ${others}.`);
    }
    const verdict = { action: 'withdraw', by: 'model' } as const;
    for (const { id, runId } of waits) scope.append({ type: 'wait.closed', runId, waitId: id, verdict });
    return waits.some(({ child }) => child)
      ? 'The task is being cancelled. Part of it may have been done.'
      : 'Withdrawn. It will not run.';
  });
