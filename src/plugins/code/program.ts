// Joins a program in its thread to the journal. The workflows' replay matches its calls, which are keyed by number.
import { hash } from 'node:crypto';
import { digestText } from '../../base/json.ts';
import type { Program } from '../../kernel/runtime/call/program.ts';
import { shapeResult } from '../../kernel/runtime/call/result.ts';
import { isOutcomeUnknown } from '../../kernel/runtime/call/unknown-outcome.ts';
import type { CallResult, CallState } from '../../kernel/runtime/events.ts';
import { CALLED_OFF, reportWrites } from '../../kernel/runtime/fold/programs.ts';
import { Halt, type RunScope } from '../../kernel/runtime/scope.ts';
import { WorkflowReplay } from '../../kernel/workflows/replay.ts';
import type { Step } from '../../kernel/workflows/step.ts';
import type { Tool } from '../../tools/tool.ts';
import { LIMITS } from './limits.ts';
import type { Output } from './machine.ts';
import { connect, type Connection } from './threads.ts';

/** Waits behind which nothing has happened yet. */
const WITHDRAWABLE = new Set(['approval', 'review', 'authorization', 'input']);

const DIVERGED = 'After a pause it made other calls than before. Write a new program for what is left.';

const NO_VALUE = 'The program ended and returned nothing. To get a value, `return` it at the top level.';
/** A Markdown fence around the whole code. */
const FENCED = /^(\s*)```[a-z]*(?=\r?\n)(.*)```\s*$/is;

/** One pass through the code, from the top. */
type Pass = Pick<Output, 'log' | 'returned' | 'error'> & {
  replay: WorkflowReplay<Omit<Step, 'toolFor'>>;
  connection: Connection;
  callsMade: number;
  unanswered: number;
};

export class ProgramRun implements Program {
  readonly call: CallState;
  readonly #scope: RunScope;
  readonly #tool: Tool;
  readonly #mask: (result: CallResult) => CallResult;
  readonly #results = new Map<string, CallResult>();
  #toolNamed: (name: string) => Tool | undefined = () => undefined;
  #pass: Pass;

  constructor(scope: RunScope, call: CallState, tool: Tool, mask: (result: CallResult) => CallResult) {
    this.call = call;
    this.#scope = scope;
    this.#tool = tool;
    this.#mask = mask;
    this.#pass = this.#begin();
    scope.onEnd.push(() => this.#pass.connection.close());
  }

  isBusy(inFlight: ReadonlySet<string>, toolNamed: (name: string) => Tool | undefined): boolean {
    this.#toolNamed = toolNamed;
    const pass = this.#pass;
    if (!pass.error && (!pass.replay.isAtRest || pass.unanswered > 0)) return true;
    if (pass.replay.fault || pass.replay.findMissingStep())
      this.#fail(pass, { message: pass.replay.fault?.error?.message ?? DIVERGED });
    if (pass.error) this.#callOff(inFlight);
    return false;
  }

  async result(): Promise<CallResult> {
    const { connection, returned, error = returned === undefined ? NEVER_ENDS : undefined, log } = this.#pass;
    connection.close();
    const notes = [
      ...(log ? [`Log:\n${log.trimEnd().toWellFormed()}`] : []),
      ...reportWrites(this.call.program, !!error),
    ];
    if (error) {
      const problem = `The program failed${this.#quote(error.line)}\n${error.message.toWellFormed()}`;
      return { outcome: 'failed', content: [problem, ...notes].join('\n\n') };
    }
    const value: unknown = returned ? JSON.parse(returned) : NO_VALUE;
    const result = await shapeResult(this.#scope, this.call, this.#tool, value);
    if (notes.length === 0) return result;
    return { ...result, content: [result.content, ...notes].join('\n\n'), encoding: 'text' };
  }

  get #code(): string {
    return (this.call.input as { code: string }).code;
  }

  #quote(line: number | undefined): string {
    if (line === undefined) return '.';
    const lines = this.#code.split('\n');
    // What is left open is noticed only past the end.
    const at = Math.min(line, lines.length);
    return ` at line ${at}: ${lines[at - 1]?.trim().slice(0, 200).toWellFormed()}`;
  }

  #begin(): Pass {
    const { call } = this;
    const replay = new WorkflowReplay<Omit<Step, 'toolFor'>>(this.#scope, {
      parent: call.id,
      proposed: Object.entries(call.program?.steps ?? {}).map(([key, { what }]) => [key, what] as const),
      results: () => {
        const { finished = [], steps = {} } = call.program ?? {};
        for (const key of finished.slice(this.#results.size)) this.#results.set(key, steps[key]!.result!);
        return this.#results;
      },
    });
    const connection = connect({
      heard: (output) => this.#hear(pass, output),
      lost: () => {
        if (pass.error) return;
        this.#fail(pass, { message: DIVERGED });
        this.#pass = this.#begin();
      },
    });
    const pass: Pass = { replay, connection, log: '', callsMade: 0, unanswered: 1 };
    const seed = hash('sha256', `${this.#scope.session.id}/${call.id}`);
    if (this.#code.length > LIMITS.code) this.#fail(pass, { message: `It is over ${LIMITS.code} characters long.` });
    else
      connection.send({
        code: this.#code.replace(FENCED, '$1$2'),
        seed,
        nowMs: call.deadlineMs - this.#tool.timeoutMs,
      });
    return pass;
  }

  #hear(pass: Pass, { calls, log, returned, error }: Output): void {
    pass.unanswered--;
    pass.log += log;
    pass.returned ??= returned;
    if (error) return this.#fail(pass, error);
    try {
      for (const { tool, args } of calls) this.#ask(pass, ++pass.callsMade, tool.toWellFormed(), args);
    } catch (halt) {
      if (!(halt instanceof Halt)) throw halt;
      this.#fail(pass, { message: DIVERGED });
    }
    this.#scope.session.wake();
  }

  #ask(pass: Pass, key: number, name: string, args: string): void {
    const propose: Step['propose'] = () => {
      const tool = this.#toolNamed(this.#scope.services.tools.find(name)?.name ?? name);
      const { effect = 'read', delegates } = tool ?? {};
      const onlyReads = (effect === 'read' && !delegates) || undefined;
      return { effect, tool: tool?.name ?? name, arguments: args, onlyReads };
    };
    pass.replay
      .ask(String(key), { what: `the tool ${name}\n${digestText(args)}`, propose })
      .then((result) => this.#answer(pass, key, name, result))
      // Masking could not journal a value, because the session has left this process.
      .catch(() => this.#fail(pass, { message: DIVERGED }));
  }

  #answer(pass: Pass, key: number, name: string, result: CallResult): void {
    const { write, atMs = 0 } = this.call.program?.steps[key] ?? {};
    const { outcome, content, encoding = 'json' } = this.#mask(result);
    // Such a write must not be thrown where a `catch` could try it again.
    if ((outcome === 'unrecordable' && write) || outcome === 'dropped')
      return this.#fail(pass, { message: `tools.${name}: ${content}` });
    const hasValue = outcome === 'ok' || (outcome === 'duplicate' && !content.startsWith('Not run'));
    pass.unanswered++;
    pass.connection.send({ key, content, encoding: hasValue ? encoding : 'error', nowMs: atMs });
    // The thread's answer usually starts the next call, and one commit then serves both.
    this.#scope.session.writer.linger();
  }

  #fail(pass: Pass, error: NonNullable<Output['error']>): void {
    pass.error ??= error;
    pass.connection.close();
    pass.replay.stop({ status: 'failed' });
  }

  /** Calls that have not begun are dropped. The others are seen to their end, so that the model learns of them. */
  #callOff(inFlight: ReadonlySet<string>): void {
    const { session, run } = this.#scope;
    for (const call of run.calls.filter(({ id, parent }) => parent && !inFlight.has(id) && !run.children.has(id))) {
      const wait = session.state.waits.values().find(({ callId }) => callId === call.id);
      const isWithdrawn = wait !== undefined && WITHDRAWABLE.has(wait.kind) && !call.inDoubt;
      const hasNotBegun = call.phase === 'proposed' || (call.phase === 'ready' && !isOutcomeUnknown(call));
      if (isWithdrawn || hasNotBegun) session.append({ type: 'tool.finished', callId: call.id, result: CALLED_OFF });
      const verdict = { action: 'withdraw', by: 'model' } as const;
      if (isWithdrawn) session.append({ type: 'wait.closed', runId: wait.runId, waitId: wait.id, verdict });
    }
  }
}

const NEVER_ENDS: Output['error'] = { message: 'It awaits a promise that nothing will settle.' };
