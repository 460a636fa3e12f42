// Showing a run as it happens.
import { messageOf } from '../../base/errors.ts';
import { toText } from '../../base/json.ts';
import type { LiveEvent, Run, Wait } from '../runtime/run.ts';
import type { CommonOptions } from './command.ts';
import { oneLine, printable, printJson, remark } from './terminal.ts';

const EXIT_WAITING = 3;
const EXIT_INTERRUPTED = 130;

/** Text goes to standard output as it streams; calls go to standard error. */
export class LiveView {
  readonly #silent: boolean;
  #inLine = false;
  #hasText = false;

  constructor({ json }: CommonOptions) {
    this.#silent = json === true;
  }

  readonly onEvent = (event: LiveEvent): void => {
    if (this.#silent || event.type === 'reasoning.delta') return;
    if (event.type === 'text.delta') {
      process.stdout.write(printable(event.text));
      this.#inLine = !event.text.endsWith('\n');
      this.#hasText = true;
      return;
    }
    if (event.type === 'model.waiting') {
      // A remark in the middle of a line would break up the answer.
      if (!this.#inLine) remark(`Waiting for the model "${event.model}" (${event.silentMs / 1000} s)…`);
      return;
    }
    this.#endLine();
    if (event.type === 'text.reset') remark('(That answer broke off.)');
    if (event.type === 'source') {
      const { mark, title, url, file, page } = event.source;
      remark(
        [mark && `[${mark}]`, title, url ?? (file && `(${file}${page ? `, page ${page}` : ''})`)]
          .filter(Boolean)
          .join(' '),
      );
    }
    if (event.type === 'tool.started') remark(`→ ${event.tool} ${oneLine(toText(event.args), 160)}`, 'cyan');
    if (event.type === 'tool.finished') {
      remark(
        `${event.isError ? '✗' : '←'} ${event.tool} ${oneLine(event.result, 160)}`,
        event.isError ? 'yellow' : 'dim',
      );
    }
  };

  #endLine(): void {
    if (this.#inLine) process.stdout.write('\n');
    this.#inLine = false;
  }

  /** Shows what the stream has not, and why the run did not complete. */
  finish(run: Run): void {
    if (this.#silent) return printJson(run);
    if (!this.#hasText && run.status === 'completed')
      this.onEvent({ type: 'text.delta', text: run.text || toText(run.output ?? '') });
    this.#endLine();
    if (run.error)
      remark(`Run ${run.id} ${run.status === 'cancelled' ? 'was cancelled' : run.status}: ${run.error.message}`, 'red');
    if (run.status === 'queued') remark(`Run ${run.id} is queued, and goes on in \`longrein worker\`.`, 'yellow');
    if (run.error?.hint) remark(`Hint: ${run.error.hint}`);
  }

  /** As `finish`, for a command that ends with this run. */
  exit(run: Run): void {
    this.finish(run);
    process.exitCode = run.status === 'completed' ? 0 : run.status === 'waiting' ? EXIT_WAITING : 1;
    for (const wait of this.#silent ? [] : run.waits) {
      remark(describeWait(wait), 'yellow');
      remark(nextStepFor(wait));
    }
  }
}

export function nextStepFor(wait: Wait): string {
  if (wait.kind === 'timer') return `It goes on at ${wait.expiresAt}, if \`longrein worker\` is running.`;
  if (wait.kind !== 'unknown-outcome') return `Decide it with: longrein waits ${wait.actions.join('|')} ${wait.id}`;
  // A bare "retry" reads as the harmless choice, and it is the one that can pay twice.
  return `Look for the key ${wait.idempotencyKey} in the other system. Then:
  It happened:               longrein waits resolve ${wait.id} --result RESULT
  It did not, run it again:  longrein waits retry ${wait.id}
  It did not, leave it:      longrein waits deny ${wait.id}`;
}

export const progressOf = ({ count = 1, approvals = [] }: Wait): string =>
  count > 1 ? `${approvals.length} of ${count} have approved.` : '';

export const headlineOf = (wait: Wait): string => `${wait.message} ${progressOf(wait)}`.trimEnd();

/** With all of the arguments, since a person is to decide on them. */
export const describeWait = (wait: Wait): string =>
  `${headlineOf(wait)}${wait.args === undefined ? '' : `\n${JSON.stringify(wait.args, undefined, 2)}`}`;

/** The first Ctrl-C calls `cancel`, which lets a write in flight end. The second leaves at once. */
export async function cancellable<T>(cancel: () => unknown, work: () => Promise<T>): Promise<T> {
  let asked = false;
  function onInterrupt(): void {
    if (asked) process.exit(EXIT_INTERRUPTED);
    asked = true;
    remark('\nStopping. A write in flight gets to finish; press Ctrl-C again to leave at once.');
    Promise.resolve(cancel()).catch((error: unknown) => remark(messageOf(error), 'red'));
  }
  process.on('SIGINT', onInterrupt);
  try {
    return await work();
  } finally {
    process.off('SIGINT', onInterrupt);
  }
}
