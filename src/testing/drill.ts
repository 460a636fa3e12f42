import type { DrillApi, DrillReport, DrillSetup } from '../plugins/drill/types.ts';

/** Crash-tests the tools of `setup.config` with the model's answers from a run that `harness` has recorded. */
export const drill = (harness: DrillApi, runId: string, setup: DrillSetup): Promise<DrillReport> =>
  harness.drill(runId, setup);
