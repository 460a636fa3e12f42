import { toText } from '../../base/json.ts';
import { headlineOf, nextStepFor } from '../../kernel/cli/live.ts';
import { oneLine, print } from '../../kernel/cli/terminal.ts';
import type { SessionFolder } from '../../kernel/runtime/fold/folder.ts';
import type { Run } from '../../kernel/runtime/run.ts';
import { isFailure } from '../../kernel/runtime/state.ts';
import type { RunEvent } from '../api.ts';

function detailOf(event: RunEvent, folder: SessionFolder): string {
  switch (event.type) {
    case 'task.accepted':
    case 'task.delayed':
      return toText(event.task.input);
    case 'model.answered':
      return [event.text, ...(event.calls ?? []).map((call) => `${call.name}(${call.arguments})`)].join(' ');
    case 'model.failed':
      return event.error.message;
    case 'tool.startedEarly':
    case 'tool.started':
      return `${event.tool} ${toText(event.input)}`;
    case 'tool.finished':
    case 'tool.duplicated':
      return `${isFailure(event.result) ? '✗ ' : ''}${event.result.content}`;
    case 'tool.failed':
    case 'tool.doubted':
    case 'tool.rerouted':
      return event.cause;
    case 'wait.opened':
      return event.wait.message;
    case 'wait.closed': {
      const { action, by } = event.verdict;
      return `${action}, by ${typeof by === 'string' ? by : by.id}`;
    }
    case 'run.halted':
    case 'run.ended':
      return event.ending.error?.message ?? event.ending.status;
    case 'note.added':
      return event.text;
    case 'model.interrupted':
      return event.text;
    case 'model.consulted':
      return `${event.model}, for a ${event.purpose}`;
    case 'request.changed':
      return `by a hook: ${Object.keys(event.parts ?? { 'too large to keep': 0 }).join(', ')}`;
    case 'model.routed':
      return event.from ? `${event.model}, in place of ${event.from} (${event.reason})` : event.model;
    case 'run.recovered':
      return 'another process goes on with it';
    case 'stage.entered':
      return `${event.stage}: ${event.reason}`;
    case 'agent.handedOver':
      return `to ${event.to}: ${event.reason}`;
    case 'child.started':
      return event.child.runId;
    case 'step.proposed':
      return event.parent ? `${event.tool}, by the program ${event.parent}` : event.key;
    case 'workflow.unwinding':
      return event.error.message;
    case 'untrusted.entered':
      return `through ${event.tool}`;
    case 'answer.rejected':
      return event.lapse;
    case 'output.rejected':
      return event.issues.join('; ');
    default:
      return folder.detailOf(event) ?? '';
  }
}

export function printTimeline(run: Run, events: readonly RunEvent[], folder: SessionFolder): void {
  const { inputTokens, outputTokens, cost } = run.usage;
  print(`${run.id}  ${run.status}  ${run.agent ?? run.workflow}  user ${run.user.id}  session ${run.session}`);
  print(
    `${run.createdAt}  ${run.steps} steps  ${inputTokens} tokens in, ${outputTokens} out${cost === undefined ? '' : `  $${cost.toFixed(4)}`}`,
  );
  print(
    `trace ${run.traceId}${run.revision ? `  revision ${run.revision}` : ''}${run.parentRunId ? `  started by ${run.parentRunId}` : ''}\n`,
  );
  for (const event of events) {
    const seconds = (Math.max(0, event.atMs - Date.parse(run.createdAt)) / 1000).toFixed(3);
    print(`${seconds.padStart(9)} s  ${event.type.padEnd(18)} ${oneLine(detailOf(event, folder), 100)}`.trimEnd());
  }
  if (run.error) print(`\nCause: ${run.error.message}${run.error.hint ? `\nNext: ${run.error.hint}` : ''}`);
  if (run.status === 'failed') print(`Once that is mended: longrein runs resume ${run.id}`);
  if (run.status === 'queued' && !run.startsAt)
    print(`\nNo process has it now. It goes on in \`longrein worker\`, or with: longrein runs resume ${run.id}`);
  for (const wait of run.waits) print(`\nWaiting: ${headlineOf(wait)}\n${nextStepFor(wait)}`);
}
