import { LongreinError } from '../../base/errors.ts';
import { StepFailed } from './flow.ts';
import { defineWorkflow } from './workflow.ts';

const FAULTS = {
  invalid: ['invalid_arguments', "Make the arguments fit the tool's input schema."],
  refused: ['forbidden', "Check the user's roles, and the tool's permissions and rules."],
  unrecordable: ['result_unrecordable', 'Do not repeat the call: it has taken effect.'],
  failed: ['tool_failed', 'The call took no effect, so it can be made again.'],
  missing: ['invalid_arguments', "Give a value for each argument of the tool's `once` key."],
  used: ['already_done', 'If it is to be done again, free its key with `longrein effects release`.'],
  held: ['once_key_held', 'Call again when the other call has ended, or when a person has settled its outcome.'],
} as const;

/** The run behind `harness.tools.call`. It is in no config, so no task can name it. */
export const DIRECT_CALL = defineWorkflow({
  name: 'tools.call',
  run: (flow, { tool, args }: { tool: string; args: unknown }) =>
    flow.tool(tool, tool, args, { escalate: false }).catch((error: unknown) => {
      if (!(error instanceof StepFailed)) throw error;
      const [code, hint] = FAULTS[(error.onceKey ?? error.outcome) as keyof typeof FAULTS];
      throw new LongreinError(code, error.problem, hint);
    }),
});
