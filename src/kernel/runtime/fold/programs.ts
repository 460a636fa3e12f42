// The calls that a program makes. They stand before it among the run's calls, and their results go to it alone.
import type { CallResult, CallState, EventOf, ProgramState, ProgramStep } from '../events.ts';
import { isCounted } from '../limits.ts';
import { findCall, type RunState, type SessionState } from '../state.ts';

const MOST_LISTED = 100;
const LONGEST_ARGUMENTS = 200;
const LONGEST_PROBLEM = 300;

export const CALLED_OFF: CallResult = { outcome: 'refused', content: 'Not run: the program had failed first.' };

export function proposeInnerCall(state: SessionState, run: RunState, event: EventOf<'step.proposed'>): void {
  const parent = findCall(state, event.parent);
  if (!parent) return;
  const { callId: id, key, tool = key, arguments: written = '', what = '', onlyReads } = event;
  const call: CallState = {
    id,
    name: tool,
    arguments: written,
    tool,
    parent: { id: parent.id, key, ...(onlyReads && { onlyReads }) },
    ordinal: parent.ordinal,
    // The model wrote it along with the program, and so before any notice that the program has caused.
    number: parent.number,
    phase: 'proposed',
    attempts: 0,
    failures: 0,
    deadlineMs: 0,
    retryAtMs: 0,
  };
  if (isCounted(run, call, 'toolCalls')) call.ordinal = ++run.callsMade;
  run.calls.splice(run.calls.indexOf(parent), 0, call);
  const write = onlyReads ? undefined : `${tool}(${cut(written, LONGEST_ARGUMENTS)})`;
  (parent.program ??= { steps: {}, finished: [] }).steps[key] = { what, write };
}

export function finishInnerCall(state: SessionState, run: RunState, call: CallState, result: CallResult): void {
  run.calls.splice(run.calls.indexOf(call), 1);
  const { id, key = '' } = call.parent ?? {};
  const program = findCall(state, id)?.program;
  const step = program?.steps[key];
  if (!step) return;
  Object.assign(step, { result, remark: call.remark, atMs: state.ledger.nowMs });
  program.finished.push(key);
}

export const cut = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;

function section(title: string, lines: string[]): string[] {
  const more = lines.length > MOST_LISTED ? [`and ${lines.length - MOST_LISTED} more`] : [];
  return lines.length > 0 ? [[title, ...lines.slice(0, MOST_LISTED), ...more].join('\n- ')] : [];
}

const isDone = ({ result }: ProgramStep): boolean => result?.outcome === 'ok' || result?.outcome === 'unrecordable';

/**
 * What the model must know of a program's writes, whatever the program says of them. Those that went as written are
 * listed only if the program `isCutShort`.
 */
export function reportWrites(program: ProgramState | undefined, isCutShort: boolean): string[] {
  const writes = Object.values(program?.steps ?? {}).filter((step) => step.write && step.result);
  const done = writes.filter((step) => isDone(step) && (isCutShort || step.remark));
  const others = writes.filter((step) => !isDone(step));
  const why = ({ result, remark }: ProgramStep): string =>
    result?.outcome === 'duplicate' && !result.content.startsWith('Not run')
      ? 'Not run: the same write had already succeeded, so the program got that result.'
      : [cut(result?.content ?? '', LONGEST_PROBLEM), remark].join(' ').trim();
  return [
    ...section(
      'These writes were done. Do not repeat them:',
      done.map(({ write, remark }) => [write, remark].join(' ').trim()),
    ),
    ...section(
      'These writes were not confirmed as newly done:',
      others.map((step) => `${step.write}: ${why(step)}`),
    ),
    ...(isCutShort && writes.length === 0 ? ['It made no writes.'] : []),
  ];
}
