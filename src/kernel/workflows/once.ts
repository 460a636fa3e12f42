// Business keys on a workflow's steps.
import { messageOf } from '../../base/errors.ts';
import { checkArguments } from '../../tools/arguments.ts';
import { keyPart, type OnceRule } from '../../tools/once.ts';
import type { CallContext, Tool } from '../../tools/tool.ts';
import type { RunScope } from '../runtime/scope.ts';
import { misuse, type Step } from './step.ts';
import type { StepSpec } from './workflow.ts';

type Rules = OnceRule<CallContext>[];

/** The tool's own rules, fixed to these arguments, for a fallback that has others. */
const rulesOfTool = (tool: Tool, given: unknown): Rules =>
  (tool.once ?? []).map((rule) => ({
    ...rule,
    async partsOf(_args, call) {
      const checked = await checkArguments(tool, given, call);
      if ('problem' in checked) throw new Error(checked.problem);
      return rule.partsOf(checked.args, call);
    },
  }));

/** A tool's step shares its keys with all calls of that tool. A function's are those of this step of this workflow. */
export function onceOfStep({ services, run }: RunScope, key: string, spec: StepSpec): { stated: Rules; ofTool: Rules } {
  const tool = 'tool' in spec ? services.tools.find(spec.tool) : undefined;
  const ofTool = tool && 'tool' in spec ? rulesOfTool(tool, spec.args ?? {}) : [];
  if (!('once' in spec)) return { stated: [], ofTool };
  if ((tool ?? (spec as { effect?: string })).effect === 'read')
    throw misuse(key, 'has `once`, but only reads', 'Remove `once`, or make it a write.');
  let part: string;
  try {
    part = keyPart(spec.once, '`once`');
  } catch (error) {
    throw misuse(key, `cannot run: its ${messageOf(error)}`, "Give it a key such as the order's id.");
  }
  const names = tool ? [tool.name, ...(tool.aliases ?? [])] : [JSON.stringify([run.task.name, key])];
  return { stated: [{ names, partsOf: async () => [part] }], ofTool };
}

export function withOnce(step: Step, rules: Rules): Step {
  if (rules.length === 0) return step;
  return {
    ...step,
    toolFor(call) {
      const tool = step.toolFor(call);
      return 'outcome' in tool || tool.effect === 'read' ? tool : { ...tool, once: [...(tool.once ?? []), ...rules] };
    },
  };
}
