// What the latest run has spent and not yet booked. It follows from the kernel's events, so old journals give it too.
import { isDryRun } from '../../kernel/runtime/dry-runs.ts';
import { defineEvents } from '../../kernel/runtime/fold/plugin-events.ts';
import { hasEnded } from '../../kernel/runtime/run.ts';
import type { RunState, SessionState } from '../../kernel/runtime/state.ts';
import { addUsage, NO_USAGE, type Usage } from '../../models/model.ts';

export type Line = { agent: string; model: string; runs: number; modelRuns: number; usage: Usage };

type Books = {
  open: Line[];
  /** The run may end again after a resume, and still counts once, and once for each of these models. */
  isCounted: boolean;
  models: string[];
  /** What the last of these events has made ready for the totals. */
  due: Line[];
};

const initial = (): Books => ({ open: [], isCounted: false, models: [], due: [] });

function lineFor(own: Books, { task }: RunState, model: string): Line {
  const agent = task.kind === 'agent' ? task.name : '';
  let line = own.open.find((each) => each.agent === agent && each.model === model);
  if (!line) own.open.push((line = { agent, model, runs: 0, modelRuns: 0, usage: NO_USAGE }));
  if (!own.models.includes(model)) {
    own.models.push(model);
    line.modelRuns = 1;
  }
  return line;
}

function close(own: Books, run: RunState): void {
  if (!own.isCounted) (own.open[0] ?? lineFor(own, run, '')).runs = 1;
  own.isCounted = true;
  own.due = own.open.splice(0);
}

function spend(own: Books, { usage, model }: { usage?: Usage; model?: string }, { run }: SessionState): void {
  own.due = [];
  if (!run || !usage) return;
  const line = lineFor(own, run, model ?? own.models.at(-1) ?? '');
  line.usage = addUsage(line.usage, usage);
  if (hasEnded(run.status)) close(own, run);
}

export const usageEvents = defineEvents<never, Books>({
  name: 'usage',
  version: 1,
  initial,
  runFields: ['open', 'isCounted', 'models'],
  reducers: {
    'run.started': (own) => void Object.assign(own, initial()),
    'model.answered': spend,
    'model.interrupted': spend,
    'model.consulted': spend,
    'run.ended'(own, { runId }, { run }) {
      own.due = [];
      if (run?.task.runId === runId) close(own, run);
    },
  },
});

/** What this event, which has just been folded, adds to the totals. */
export const dueAfter = (state: SessionState, { type }: { type: string }): Line[] =>
  type in usageEvents.reducers && state.run && !isDryRun(state.run.task) ? usageEvents.of(state).due : [];
