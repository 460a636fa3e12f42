// What a run takes with it when it is set aside, and gets back.
import type { EventOf } from '../events.ts';
import type { SessionState } from '../state.ts';

function setAside(state: SessionState): void {
  const { run, plan, stages, flow, ledger } = state;
  if (!run) return;
  const waits = new Map([...state.waits].filter(([, { background }]) => !background));
  for (const id of waits.keys()) state.waits.delete(id);
  const { steps, undoable, unwinding, calledOff } = flow;
  state.aside = {
    run,
    waits,
    plan,
    stages,
    flow: { steps, undoable, unwinding, calledOff },
    results: ledger.results,
    plugins: {},
    messages: [],
  };
  state.run = undefined;
  flow.steps = new Map();
  ledger.results = new Map();
}

function takeUp(state: SessionState, atMs: number): void {
  const { aside } = state;
  if (!aside) return;
  const { run, plan, stages } = aside;
  delete state.aside;
  // It looks at all that has happened meanwhile, and pauses again if nothing concerns it.
  state.run = Object.assign(run, { status: 'running', lastEventAtMs: atMs });
  if (run.task.kind === 'agent' && run.prepared) Object.assign(state, { plan, stages });
  for (const [id, wait] of aside.waits) state.waits.set(id, wait);
  Object.assign(state.flow, aside.flow);
  state.ledger.results = aside.results;
}

export function foldAside(state: SessionState, event: EventOf<'run.setAside' | 'run.recalled' | 'run.takenUp'>): void {
  if (event.type === 'run.setAside') return setAside(state);
  if (event.type === 'run.takenUp') return takeUp(state, event.atMs);
  const { aside, run } = state;
  if (!aside) return;
  aside.run.status = 'queued';
  if (event.message) aside.messages.push(event.message);
  if (run?.status === 'waiting') run.status = 'running';
}
