import { endsIn, mapFields } from '../../base/field-paths.ts';
import { parseVerbatim } from '../../base/json.ts';
import { isGranted } from '../../base/permissions.ts';
import type { CallResult, CallState } from '../../kernel/runtime/events.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { Tool } from '../../tools/tool.ts';
import { guardrailEvents } from './events.ts';

/** Leaves out the fields that the user may not see, before the result is journaled or set aside. */
export function limitFields(scope: RunScope, call: CallState, tool: Tool, result: CallResult): CallResult {
  const denied = Object.entries(tool.fieldPermissions ?? {})
    .filter(([, permission]) => !isGranted(scope.services.roles, scope.run.task.user, permission))
    .map(([field]) => field);
  if (denied.length === 0 || result.outcome !== 'ok' || result.encoding === 'none') return result;
  if (result.encoding === 'text' && !/^\s*[[{]/.test(result.content)) throw notJson();
  const data = parseVerbatim(result.content);
  if (data === undefined) throw notJson();

  const removed = new Set<string>();
  const isDenied = (path: readonly string[]): boolean => {
    const field = denied.find((each) => endsIn(each, path));
    if (field) removed.add(field);
    return field !== undefined;
  };
  const content = JSON.stringify(mapFields(data, isDenied, () => undefined));
  if (removed.size === 0) return result;
  if (scope.session.isWritable) {
    const reason = `left out: ${[...removed].join(', ')}`;
    const about = { stage: 'call', guardrail: 'field-permissions', callId: call.id, tool: tool.name } as const;
    guardrailEvents.append(scope, { type: 'guardrail.judged', ...about, verdict: 'rewrite', reason });
  }
  return { ...result, content };
}

const notJson = (): Error => new Error('it is not JSON, so the fields that this user may not see cannot be left out.');
