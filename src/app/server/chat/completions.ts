// A run in the shapes of OpenAI's Chat Completions.
import type { Log } from '../../../base/log.ts';
import { dataFrame } from '../../../base/sse.ts';
import { HttpError } from '../../../kernel/plugin/http-error.ts';
import type { Run } from '../../../kernel/runtime/run.ts';
import { noticesFor } from '../../../kernel/runtime/talk/notices.ts';
import { describeProblem } from '../problems.ts';
import type { Events } from '../streams/positions.ts';

export type Head = { id: string; model: string; created: number };

/** OpenAI's clients would otherwise send it again, and so repeat what the run has done. */
const runError = (runId: string, code: string, problem: string): HttpError =>
  new HttpError(502, code, problem, `See run ${runId}.`, { 'x-should-retry': 'false', 'x-run-id': runId });

function finishReasonOf({ id, status, error }: Run): string {
  if (status === 'completed' || status === 'waiting') return 'stop';
  if (status === 'stopped') return /refus|guardrail/.test(error?.code ?? '') ? 'content_filter' : 'length';
  throw runError(id, error?.code ?? 'run_unfinished', error?.message ?? 'The run goes on elsewhere.');
}

/** The protocol has no word for a wait or a refusal, so the reader is told in the text. */
const noticesOf = (run: Run): string[] =>
  run.status === 'stopped' && run.error ? [run.error.message] : noticesFor(run);

const totalsOf = ({ id, session, status, waits, sources, usage, held }: Run) => ({
  usage: {
    prompt_tokens: usage.inputTokens,
    completion_tokens: usage.outputTokens,
    total_tokens: usage.inputTokens + usage.outputTokens,
    prompt_tokens_details: { cached_tokens: usage.cachedTokens },
  },
  longrein: { runId: id, session, status, waits, sources, held },
});

/** The protocol can cite only web pages. No provider tells us the place in the text, so each is at its end. */
function annotationsOf({ sources, text }: Run) {
  const place = { start_index: text.length, end_index: text.length };
  const annotations = sources.flatMap(({ title, url }) =>
    url ? { type: 'url_citation', url_citation: { title, url, ...place } } : [],
  );
  return annotations.length > 0 ? { annotations } : {};
}

export function completionOf(head: Head, run: Run) {
  const content = [run.text, ...noticesOf(run)].filter(Boolean).join('\n\n');
  const message = { role: 'assistant', content, refusal: null, ...annotationsOf(run) };
  const choices = [{ index: 0, message, logprobs: null, finish_reason: finishReasonOf(run) }];
  return { ...head, object: 'chat.completion' as const, choices, ...totalsOf(run) };
}

/** A run's text, with a blank line between its answers. What was sent cannot be taken back. */
class Transcript {
  #sent = '';
  #answer = '';
  #gap = '';

  /** Gives what is new, or nothing if an answer that started again has left what was sent of it. */
  add(text: string): string | undefined {
    const isRepeating = this.#answer.length < this.#sent.length;
    const answer = (this.#answer += text);
    if (isRepeating && !this.#sent.startsWith(answer.slice(0, this.#sent.length))) return undefined;
    const fresh = isRepeating ? answer.slice(this.#sent.length) : text;
    if (!fresh) return '';
    const gap = this.#gap;
    [this.#sent, this.#gap] = [answer, ''];
    return gap + fresh;
  }

  restartAnswer(): void {
    this.#answer = '';
  }

  /** False if more was sent than the answer came to hold. */
  endAnswer(): boolean {
    const isWhole = this.#answer.length === this.#sent.length;
    if (this.#sent) this.#gap = '\n\n';
    [this.#sent, this.#answer] = ['', ''];
    return isWhole;
  }
}

export async function* completionFrames(
  head: Head,
  events: Events,
  withUsage: boolean,
  log: Log,
): AsyncGenerator<string> {
  const chunk = (fields: object): string => dataFrame({ ...head, object: 'chat.completion.chunk', ...fields });
  const choice = (delta: object, reason: string | null = null) => ({
    choices: [{ index: 0, delta, finish_reason: reason }],
  });
  const restarted = () => runError(head.id, 'answer_restarted', 'The answer broke off, and goes on with other words.');
  const transcript = new Transcript();
  yield chunk(choice({ role: 'assistant', content: '' }));
  try {
    for await (const event of events) {
      if (event.type === 'text.reset') transcript.restartAnswer();
      if (event.type === 'step.finished' && !transcript.endAnswer()) throw restarted();
      if (event.type === 'text.delta') {
        const content = transcript.add(event.text);
        if (content === undefined) throw restarted();
        if (content) yield chunk(choice({ content }));
      }
      if (event.type !== 'run.finished') continue;
      const reason = finishReasonOf(event.run);
      for (const notice of noticesOf(event.run)) {
        transcript.endAnswer();
        yield chunk(choice({ content: transcript.add(notice) }));
      }
      const { usage, longrein } = totalsOf(event.run);
      yield chunk({ ...choice(annotationsOf(event.run), reason), longrein });
      if (withUsage) yield chunk({ choices: [], usage });
    }
  } catch (error) {
    const { code, detail, hint } = describeProblem(error, log);
    yield dataFrame({ error: { code, message: `${detail} ${hint}` } });
  }
  yield 'data: [DONE]\n\n';
}
