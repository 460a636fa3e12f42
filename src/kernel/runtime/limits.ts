import type { RunLimits } from '../../tools/tool.ts';
import type { CallState, Ending, LimitChanges } from './events.ts';
import type { RunState } from './state.ts';

export const DEFAULT_LIMITS: RunLimits = {
  steps: 15,
  time: 600_000,
  toolCalls: 50,
  toolCallsPerMinute: 30,
  repeats: 3,
};

export function changeLimits(limits: RunLimits, changes: LimitChanges | undefined): RunLimits {
  if (!changes) return limits;
  const given = Object.entries(changes).filter(([, value]) => value !== undefined);
  const all = Object.entries({ ...limits, ...Object.fromEntries(given) });
  return Object.fromEntries(all.filter(([, value]) => Number.isFinite(value)));
}

const DESCRIBE = {
  steps: (limit: number) => `its limit of ${limit} steps`,
  time: (limit: number) => `its limit of ${limit / 1000} s of active time`,
  tokens: (limit: number) => `its limit of ${limit} tokens`,
  cost: (limit: number) => `its cost limit of $${limit}`,
  toolCalls: (limit: number) => `its limit of ${limit} tool calls, and more were denied`,
  repeats: (limit: number, tool?: string) =>
    `its limit of repeats: ${tool} gave the same result to the same call ${limit} times`,
};

export function limitReached(name: keyof typeof DESCRIBE, limit: number, tool?: string): Ending {
  return {
    status: 'stopped',
    error: {
      code: `${name === 'toolCalls' ? 'tool_calls' : name}_limit`,
      message: `The run reached ${DESCRIBE[name](limit, tool)}.`,
      hint: `To go on, resume it with a higher \`limits.${name}\`.`,
    },
  };
}

/** The limit that forbids another model call, if any does. */
export function findSpentLimit({ limits, steps, usage }: RunState): Ending | undefined {
  if (limits.steps !== undefined && steps >= limits.steps) return limitReached('steps', limits.steps);
  if (limits.tokens !== undefined && usage.inputTokens + usage.outputTokens >= limits.tokens) {
    return limitReached('tokens', limits.tokens);
  }
  return limits.cost !== undefined && (usage.cost ?? 0) >= limits.cost ? limitReached('cost', limits.cost) : undefined;
}

/** The default limits are for a model that loops. A program reads many records on purpose, and has a limit of its own. */
export const isCounted = ({ limits }: RunState, call: CallState, name: 'toolCalls' | 'toolCallsPerMinute'): boolean =>
  !call.parent?.onlyReads || limits[name] !== DEFAULT_LIMITS[name];

const MINUTE_MS = 60_000;

/** The earliest time at which the run may call this tool again, after `more` calls that it has not yet counted. */
export function nextCallSlotMs({ limits, recentStarts }: RunState, tool: string, more = 0): number {
  const left = (limits.toolCallsPerMinute ?? Infinity) - more;
  if (left <= 0) return Infinity;
  const oldest = recentStarts.get(tool)?.at(-left);
  return oldest === undefined ? 0 : oldest + MINUTE_MS;
}
