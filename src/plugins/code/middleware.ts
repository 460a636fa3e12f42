import { LRUCache } from 'lru-cache';
import { parseVerbatim } from '../../base/json.ts';
import { ownTool } from '../../kernel/agents/own-tool.ts';
import { isProgram, type ProgramTool } from '../../kernel/runtime/call/program.ts';
import type { CallResult, CallState } from '../../kernel/runtime/events.ts';
import type { Middleware, RunScope } from '../../kernel/runtime/scope.ts';
import type { ToolSpec } from '../../models/model.ts';
import type { Tool } from '../../tools/tool.ts';
import type { Masker } from '../masking/masker.ts';
import { LOAD_SKILL, RUN_SCRIPT } from '../skills/specs.ts';
import { programSpec } from './declarations.ts';
import { ProgramRun } from './program.ts';
import { warmUp } from './threads.ts';

/** They would change the agent's tools under a running program. */
const MOVES = /^(?:move_to_stage$|hand_over_to_)/;

const SKILL_TOOLS = new Set([LOAD_SKILL, RUN_SCRIPT]);

const specNumbers = new WeakMap<ToolSpec, number>();
let specsNumbered = 0;

/** The specs of colleagues and workflows are made anew for each run. */
function keyOf({ spec, delegates }: Tool): number | string {
  if (delegates) return JSON.stringify([spec.name, spec.inputSchema]);
  if (!specNumbers.has(spec)) specNumbers.set(spec, ++specsNumbered);
  return specNumbers.get(spec)!;
}

export function codeMiddleware(agents: ReadonlySet<string>, masker: Masker | undefined): Middleware {
  const specs = new LRUCache<string, ToolSpec>({ max: 200 });
  const running = new WeakMap<RunScope, ProgramRun>();

  /** A program sees what a model would. It could otherwise encode a value, and hand it back unrecognised. */
  function mask(scope: RunScope, result: CallResult): CallResult {
    if (!masker || result.masked) return result;
    const { content, encoding, outcome } = result;
    const data = encoding || (outcome !== 'ok' && outcome !== 'duplicate') ? undefined : parseVerbatim(content);
    if (data === undefined) return { ...result, content: masker.forModel(scope, content), masked: true };
    const masked = masker.forModel(scope, data);
    return { ...result, content: masked === data ? content : JSON.stringify(masked), masked: true };
  }

  function programTool(scope: RunScope, offered: readonly Tool[]): ProgramTool {
    const declared = offered.filter(
      (tool) => scope.services.tools.get(tool.name) ?? (tool.delegates || SKILL_TOOLS.has(tool.name)),
    );
    const key = declared.map(keyOf).join();
    const spec = specs.get(key) ?? programSpec(declared);
    specs.set(key, spec);
    const programOf = (call: CallState): ProgramRun => {
      if (running.get(scope)?.call.id !== call.id)
        running.set(scope, new ProgramRun(scope, call, tool, (result) => mask(scope, result)));
      return running.get(scope)!;
    };
    const tool: ProgramTool = { ...ownTool(spec, () => undefined), programOf };
    return tool;
  }

  return {
    plan(scope, draft) {
      // The engine loads while the model writes.
      if (agents.has(scope.run.task.name)) warmUp();
      return draft;
    },
    tools: (scope, offered, own) =>
      agents.has(scope.run.task.name) ? [...offered, programTool(scope, [...offered, ...own])] : offered,
    arguments(scope, call, tool, text) {
      const isBarred = isProgram(tool) || (MOVES.test(tool.name) && !scope.services.tools.get(tool.name));
      if (!call.parent || !isBarred) return text;
      return { outcome: 'invalid', content: `Not run: a program cannot call ${tool.name}. Call it yourself.` };
    },
    // Before it is journaled, so that a replay gets the same text although the session has since learnt more values.
    result: (scope, call, _tool, result) => (call.parent ? mask(scope, result) : result),
  };
}
