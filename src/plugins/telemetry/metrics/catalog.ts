// Every metric. A label's values come from the config or from a fixed list, never from a user or a model.
import { Metric } from './metric.ts';

const QUICK = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 5];
const USUAL = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120];
const LONG = [0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600, 14_400, 86_400];

const counter = (name: string, help: string, ...labels: string[]) =>
  new Metric('counter', `longrein_${name}_total`, help, labels);
const gauge = (name: string, help: string, ...labels: string[]) =>
  new Metric('gauge', `longrein_${name}`, help, labels);
const timing = (name: string, bounds: number[], help: string, ...labels: string[]) =>
  new Metric('histogram', `longrein_${name}_seconds`, help, labels, bounds);

export const createMetrics = () => ({
  runsStarted: counter('runs_started', 'Runs started.', 'agent'),
  runsEnded: counter('runs_ended', 'Runs ended.', 'agent', 'status'),
  runTime: timing('run_duration', LONG, 'From the task to the end of its run, waits included.', 'agent'),
  runsActive: gauge('runs_active', 'Runs that this process is driving.'),
  runsQueued: gauge('runs_queued', 'Runs in the store that are queued or delayed.'),
  takeovers: counter('takeovers', 'Started runs that this process took up after a crash or a hand-back.', 'agent'),
  stepTime: timing('step_duration', USUAL, "A model's answer with its tool calls.", 'agent'),

  modelRequests: counter('model_requests', 'Tries, by "ok", "cached" or the fault.', 'model', 'outcome'),
  modelTime: timing('model_duration', USUAL, 'From a request to its whole answer, retries included.', 'model'),
  firstToken: timing('model_first_token', USUAL, 'From a request to its first streamed text.', 'model'),
  inputTokens: counter('input_tokens', 'Input tokens, cached ones included.', 'model', 'agent'),
  outputTokens: counter('output_tokens', 'Output tokens.', 'model', 'agent'),
  cachedTokens: counter('cached_tokens', "Input tokens read from the provider's cache.", 'model', 'agent'),
  cost: counter('cost_usd', 'Cost of the models that have a price.', 'model', 'agent'),
  modelFallbacks: counter('model_fallbacks', 'Moves away from a model.', 'model', 'reason'),
  modelQueue: gauge('model_queue_depth', 'Requests that wait for a place at a model.', 'model'),
  modelBreaker: gauge('model_breaker_open', '1 while a model is being avoided.', 'model'),

  toolCalls: counter('tool_calls', 'Tries, and calls that were settled without one.', 'tool', 'outcome'),
  toolTime: timing('tool_duration', USUAL, 'One try of a tool.', 'tool'),
  toolFallbacks: counter('tool_fallbacks', 'Calls handed to this fallback tool.', 'tool'),
  unknownOutcomes: counter('unknown_outcomes', 'Tries that may or may not have happened.', 'tool'),
  duplicates: counter('duplicate_writes', 'Tries that took effect after they were judged not to have.', 'tool'),
  floods: counter('call_floods', 'Times that a run was slowed for calling one tool too often.'),
  refusals: counter('refusals', 'Refused calls, and blocks by a guardrail.', 'stage'),
  verdicts: counter('guardrail_verdicts', "Guardrails' verdicts.", 'guardrail', 'verdict'),

  memoryRecalls: counter(
    'memory_recalls',
    'Runs with memory, by whether the model had any in view.',
    'agent',
    'result',
  ),
  compactions: counter('compactions', 'Histories shortened.', 'agent'),
  waitsOpen: gauge('waits_open', 'Open waits in the store.', 'kind'),
  oldestWait: gauge('wait_oldest_age_seconds', 'Age of the oldest open wait in the store.', 'kind'),
  waitTime: timing('wait_duration', LONG, 'From the opening of a wait to its verdict.', 'kind'),

  commitTime: timing('commit_duration', QUICK, 'A commit that a tool or a caller waits for.'),
  storeUp: gauge('store_up', '1 if the store answered for these figures.'),
  pool: gauge('store_connections', "PostgreSQL's pool: busy and idle connections, and waiting queries.", 'state'),
  exportLag: gauge('export_lag_seconds', 'How long the collector, or Kafka, has left data untaken.', 'signal'),
  exportFailures: counter('export_failures', 'Batches that the collector, or Kafka, did not take.', 'signal'),
  logEntries: counter('log_entries', 'Warnings and errors.', 'level', 'code'),
  alerts: counter('alerts', 'Alerts raised.', 'code'),
  loopDelay: gauge('event_loop_delay_seconds', "The event loop's delay: 99th percentile over the last 10 s."),
  heapUsed: gauge('heap_used_bytes', 'JavaScript heap in use.'),
  heapLimit: gauge('heap_limit_bytes', 'Size at which the heap is full.'),
  resident: gauge('resident_memory_bytes', "The process's resident memory."),
});

export type Metrics = ReturnType<typeof createMetrics>;
