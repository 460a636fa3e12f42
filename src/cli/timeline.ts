import { toText } from '../json.ts';
import type { RunEvent } from '../runtime/records.ts';
import type { Run } from '../runtime/run.ts';
import { oneLine, print } from './terminal.ts';

function detailOf(event: RunEvent): string {
  switch (event.type) {
    case 'task.accepted':
      return toText(event.task.input);
    case 'model.answered':
      return [event.text, ...(event.calls ?? []).map((call) => `${call.name}(${call.arguments})`)].join(' ');
    case 'model.failed':
      return event.error.message;
    case 'tool.started':
      return `${event.tool} ${toText(event.input)}`;
    case 'tool.finished':
    case 'tool.duplicated':
      return event.result.content;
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
    default:
      return '';
  }
}

export function printTimeline(run: Run, events: readonly RunEvent[]): void {
  const { inputTokens, outputTokens, cost } = run.usage;
  print(`${run.id}  ${run.status}  ${run.agent ?? run.workflow}  user ${run.user.id}  session ${run.session}`);
  print(
    `${run.createdAt}  ${run.steps} steps  ${inputTokens} tokens in, ${outputTokens} out${cost === undefined ? '' : `  $${cost.toFixed(4)}`}\n`,
  );
  for (const event of events) {
    const seconds = (Math.max(0, event.atMs - Date.parse(run.createdAt)) / 1000).toFixed(3);
    print(`${seconds.padStart(9)} s  ${event.type.padEnd(17)} ${oneLine(detailOf(event), 100)}`.trimEnd());
  }
  if (run.error) print(`\nCause: ${run.error.message}${run.error.hint ? `\nNext: ${run.error.hint}` : ''}`);
  for (const wait of run.waits)
    print(`\nWaiting: ${wait.message}\nNext: longrein waits ${wait.actions.join('|')} ${wait.id}`);
}
