export type DrillSetup = {
  /** A config, or its path, whose tools reach test services. The drill calls them for real, and never its models or its store. */
  config: object | string;
  /** How many effects those services hold now, such as their rows. A list counts as its length. */
  effects(): number | readonly unknown[] | Promise<number | readonly unknown[]>;
  /** Puts them back as they were before the run. It is called before each trial. */
  reset?(): unknown;
  /** Tools and steps whose findings you accept, such as a chat message that can be neither looked up nor undone. */
  accept?: readonly string[];
};

export type FindingCode =
  | 'key_ignored'
  | 'reconcile_wrong'
  | 'cannot_settle'
  | 'once_unstable'
  | 'effect_misdeclared'
  | 'effect_outside_call'
  | 'compensation_missing'
  | 'compensation_fails';

export type DrillFinding = {
  code: FindingCode;
  /** The tool, or the key of the workflow's step. */
  tool: string;
  message: string;
  fix: string;
  /** The first trial that showed it. */
  trial: string;
};

export type DrillReport = { runId: string; ok: boolean; trials: number; findings: DrillFinding[] };

export interface DrillApi {
  /** Crash-tests your own tools with the model's answers from a recorded run. It is not for users. */
  drill(runId: string, setup: DrillSetup): Promise<DrillReport>;
}
