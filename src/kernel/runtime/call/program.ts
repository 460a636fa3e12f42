// A call whose work is code that makes calls of its own. It stays started while they go through the pipeline.
import type { Tool } from '../../../tools/tool.ts';
import type { CallResult, CallState } from '../events.ts';

/** The code of one call, for one stretch of its run. After a pause or a crash, a new one runs from the top. */
export interface Program {
  /** Whether it has yet to take in a result, so that none of its calls may start. If not, it has open calls or has ended. */
  isBusy(inFlight: ReadonlySet<string>, toolNamed: (name: string) => Tool | undefined): boolean;
  result(): Promise<CallResult>;
}

export type ProgramTool = Tool & { programOf(call: CallState): Program };

export const isProgram = (tool: object | undefined): tool is ProgramTool => tool !== undefined && 'programOf' in tool;
