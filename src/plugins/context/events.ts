import type { Artifact } from '../../base/artifact.ts';
import type { Cut } from './compaction/cut.ts';
import type { Digest } from './compaction/digest.ts';
import type { Measurement } from '../../kernel/agents/request-size.ts';
import { askForCorrection, MOST_CORRECTIONS } from '../../kernel/agents/output.ts';
import type { Message } from '../../base/messages/message.ts';
import type { Ending, EventOf, JournalEvent } from '../../kernel/runtime/events.ts';
import type { RunState, SessionState } from '../../kernel/runtime/state.ts';
import { remember } from '../../kernel/runtime/fold/history.ts';
import { askToGoOn, type Lapse, rejectAnswer } from '../../kernel/runtime/fold/lapses.ts';

/** A task's file. `fields` is what was read from it, if it is bound to a `schema`. */
export type Attachment = Artifact & { schema?: string; fields?: unknown };

export type ContextEvent =
  | { type: 'artifact.stored'; artifact: Artifact }
  /** `note` tells the model of them. With `setAside`, it holds only the start of one. */
  | { type: 'attachments.read'; attachments: Attachment[]; note: string; setAside?: true }
  /** The prompts that the run begins with and keeps. `global` is there when it differs from the session's last. */
  | { type: 'prompts.chosen'; versions: Record<string, number>; global?: string }
  | { type: 'context.measured'; measurement: Measurement }
  /** A provider has refused a request that its stated window should hold. */
  | { type: 'context.capped'; window: number }
  | { type: 'context.compacted'; cut: Cut; digest: Digest; note: string }
  /** A tool has set a variable to this JSON or, with none, deleted it. */
  | { type: 'state.set'; key: string; json?: string }
  | { type: 'state.pinned'; key: string; text?: string }
  | { type: 'state.shown'; note: string }
  /** The last answer has no calls, and yet is no final one. */
  | { type: 'answer.rejected'; lapse: Lapse; tool?: string }
  | { type: 'output.accepted'; output: unknown }
  | { type: 'output.rejected'; issues: string[] };

export type ContextState = {
  /** What the run that was started last has stored. */
  runArtifacts: Artifact[];
  /** The session's latest artifacts and attachments, oldest first. */
  files: Artifact[];
  attachments: Attachment[];
  /** Attachments that wait for their turn's message. */
  arriving?: Pick<EventOf<'attachments.read'>, 'attachments' | 'note' | 'setAside'>;
  /** The last run's files, if a provider refused its first request. Left in, they would sink every later one. */
  suspectFiles: string[];
  withheldFiles: Set<string>;
  /** An attachment was too large to show, so even an agent without tools must be able to read artifacts. */
  needsReader: boolean;
  globalPrompt: string;
  promptVersions: Map<string, number>;
  scenario?: string;
  sessionPrompt: string;
  /** Set by tools, as JSON. The model's pins are kept apart, so that a tool can trust a variable. */
  variables: Map<string, string>;
  pins: Map<string, string>;
  /** Variables that changed since the model last saw them. */
  unshown: Set<string>;
  measurement?: Measurement;
  cappedWindow?: number;
  /** When it is there, the history starts with its note. */
  digest?: Digest;
  /** Answers of this run that did not fit its `outputSchema`. */
  rejections: number;
};

export const initialContextState = (): ContextState => ({
  runArtifacts: [],
  files: [],
  attachments: [],
  suspectFiles: [],
  withheldFiles: new Set(),
  needsReader: false,
  globalPrompt: '',
  promptVersions: new Map(),
  sessionPrompt: '',
  variables: new Map(),
  pins: new Map(),
  unshown: new Set(),
  rejections: 0,
});

const KEPT_FILES = 100;

/** Whether the event changes only what the model is sent, and so is left out of the transcript. */
export const changesViewOnly = ({ type }: JournalEvent): boolean =>
  type === 'context.replaced' || type === 'context.compacted' || type === 'state.shown';

const noteOf = (content: string): Message => ({ role: 'user', content, note: true });

const withLatest = <File extends Artifact>(files: File[], more: File[]): File[] =>
  [...files.filter((file) => !more.some(({ id }) => id === file.id)), ...more].slice(-KEPT_FILES);

function assign(map: Map<string, string>, key: string, value: string | undefined): void {
  if (value === undefined) map.delete(key);
  else map.set(key, value);
}

function noteSuspects({ context }: SessionState, run: RunState): void {
  const isRefused = run.steps === 0 && ['bad_model_request', 'content_refused'].includes(run.ending?.error?.code ?? '');
  context.suspectFiles = isRefused ? (run.task.attachments ?? []).map(({ id }) => id) : [];
}

function withholdSuspects(state: SessionState, run: RunState): void {
  const { suspectFiles, withheldFiles } = state.context;
  // Requests are cached by the history's array.
  if (suspectFiles.length > 0) state.history = [...state.history];
  for (const id of suspectFiles.splice(0)) withheldFiles.add(id);
  for (const { id } of run.task.attachments ?? []) withheldFiles.delete(id);
}

function beginRun(state: SessionState, run: RunState): void {
  const { context, history } = state;
  context.sessionPrompt = run.task.sessionPrompt ?? context.sessionPrompt;
  if (!run.task.followUp) context.scenario = run.task.scenario;
  withholdSuspects(state, run);
  if (!context.arriving) return;
  const { attachments, note, setAside } = context.arriving;
  const files = attachments.map(({ id, name, mediaType, bytes }) => ({ id, name, mediaType, bytes }));
  context.arriving = undefined;
  context.attachments = withLatest(context.attachments, attachments);
  context.files = withLatest(context.files, files);
  context.needsReader ||= setAside === true;
  if (run.task.kind !== 'agent') return;
  // The kernel has just added the user's message, and no request has held it yet.
  const { content } = history.pop() as Message;
  remember(state, noteOf(note));
  remember(state, { role: 'user', content, attachments: files });
}

function compact(state: SessionState, { cut, digest, note }: EventOf<'context.compacted'>): void {
  const kept = state.history.filter((_, index) => index === cut.request || index >= cut.from);
  state.history = [Object.freeze(noteOf(note)), ...kept];
  state.context.digest = digest;
}

const invalidOutput = (issues: string[]): Ending => ({
  status: 'stopped',
  error: {
    code: 'invalid_output',
    message: `The answer does not fit the agent's outputSchema after ${MOST_CORRECTIONS} corrections: ${issues.join('; ')}.`,
    hint: 'The answer is in `run.text`. Describe the fields in the schema, use a stronger model, or resume the run.',
  },
});

function rejectOutput(state: SessionState, run: RunState, issues: string[]): void {
  const isLast = ++state.context.rejections % (MOST_CORRECTIONS + 1) === 0;
  run.conclusion = isLast ? invalidOutput(issues) : undefined;
  remember(state, noteOf(askForCorrection(issues)));
}

/** Sees every event, after the kernel's own fold has. */
export function foldContext(state: SessionState, event: JournalEvent): void {
  const { context, run } = state;
  switch (event.type) {
    case 'run.started':
      context.runArtifacts = [];
      context.arriving = undefined;
      context.rejections = 0;
      return context.promptVersions.clear();
    case 'prompts.chosen':
      context.globalPrompt = event.global ?? context.globalPrompt;
      for (const [name, version] of Object.entries(event.versions)) context.promptVersions.set(name, version);
      return;
    case 'run.prepared':
      return run && beginRun(state, run);
    case 'run.ended':
      return run?.task.runId === event.runId && run.prepared ? noteSuspects(state, run) : undefined;
    case 'plan.set':
      // The plan's models may be others.
      context.cappedWindow = undefined;
      return;
    case 'artifact.stored':
      context.runArtifacts.push(event.artifact);
      context.files = withLatest(context.files, [event.artifact]);
      return;
    case 'attachments.read':
      context.arriving = event;
      return;
    case 'context.measured':
      context.measurement = event.measurement;
      return;
    case 'context.capped':
      context.cappedWindow = event.window;
      return;
    case 'context.compacted':
      return compact(state, event);
    case 'context.replaced':
      context.digest = undefined;
      return;
    case 'state.set':
      context.unshown.add(event.key);
      return assign(context.variables, event.key, event.json);
    case 'state.pinned':
      return assign(context.pins, event.key, event.text);
    case 'state.shown':
      context.unshown.clear();
      return remember(state, noteOf(event.note));
    case 'run.resumed':
      return run && askToGoOn(state, run);
    case 'answer.rejected':
      return run && rejectAnswer(state, run, event.lapse, event.tool);
    case 'output.accepted':
      if (run) run.conclusion = { status: 'completed', output: event.output };
      return;
    case 'output.rejected':
      return run && rejectOutput(state, run, event.issues);
  }
}
