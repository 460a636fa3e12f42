export const RUN_PROGRAM = 'run_program';

/** Of one program. Texts are measured in characters. */
export const LIMITS = {
  code: 100_000,
  calls: 1000,
  /** Of the processor, so that neither waiting for tools nor a busy machine counts. */
  computeMs: 1000,
  memoryMb: 64,
  /** All its calls' arguments and results together, which the session keeps until the program ends. */
  traffic: 16_000_000,
  result: 1_000_000,
  log: 4000,
  error: 1000,
};
