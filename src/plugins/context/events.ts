import type { Artifact, Attachment } from '../../base/artifact.ts';
import type { Message } from '../../base/messages/message.ts';
import type { AcceptedTask } from '../../kernel/runtime/events.ts';
import { remember } from '../../kernel/runtime/fold/history.ts';
import { defineEvents } from '../../kernel/runtime/fold/plugin-events.ts';
import { ATTACHMENT } from '../../kernel/runtime/outside-text.ts';
import type { RunState, SessionState } from '../../kernel/runtime/state.ts';
import type { ArtifactEvent } from '../artifacts/events.ts';
import type { Cut } from './compaction/cut.ts';
import type { Digest } from './compaction/digest.ts';

export type TaskWithFiles = AcceptedTask & { attachments?: Attachment[] };

export const attachmentsOf = ({ attachments = [] }: TaskWithFiles): Attachment[] => attachments;

/** `note` tells the model of them. With `setAside`, it holds only the start of one. */
type Arrival = { attachments: Attachment[]; note: string; setAside?: true };

export type ContextEvent =
  | ({ type: 'attachments.read' } & Arrival)
  /** A provider has refused a request that its stated window should hold. */
  | { type: 'context.capped'; window: number }
  | { type: 'context.compacted'; cut: Cut; digest: Digest; note: string }
  /** Something forgotten has been taken out of the summaries. The artifacts in `dropped` hold it too. */
  | { type: 'context.redacted'; digest: Digest; note: string; dropped: string[] }
  /** A tool has set a variable to this JSON or, with none, deleted it. */
  | { type: 'state.set'; key: string; json?: string }
  | { type: 'state.pinned'; key: string; text?: string }
  | { type: 'state.shown'; note: string };

export type ContextState = {
  /** The session's latest artifacts and attachments, oldest first. */
  files: Artifact[];
  attachments: Attachment[];
  /** Attachments that wait for their turn's message. */
  arriving?: Arrival;
  /** The last run's files, if a provider refused its first request. Left in, they would sink every later one. */
  suspectFiles: string[];
  withheldFiles: Set<string>;
  /** An attachment was too large to show, so even an agent without tools must be able to read artifacts. */
  needsReader: boolean;
  /** Set by tools, as JSON. The model's pins are kept apart, so that a tool can trust a variable. */
  variables: Map<string, string>;
  pins: Map<string, string>;
  /** Variables that changed since the model last saw them. */
  unshown: Set<string>;
  cappedWindow?: number;
  /** When it is there, the history starts with its note. */
  digest?: Digest;
};

const KEPT_FILES = 100;

const noteOf = (content: string): Message => ({ role: 'user', content, note: true });

const withLatest = <File extends Artifact>(files: File[], more: File[]): File[] =>
  [...files.filter((file) => !more.some(({ id }) => id === file.id)), ...more].slice(-KEPT_FILES);

function assign(map: Map<string, string>, key: string, value: string | undefined): void {
  if (value === undefined) map.delete(key);
  else map.set(key, value);
}

function noteSuspects(own: ContextState, run: RunState): void {
  const isRefused = run.steps === 0 && ['bad_model_request', 'content_refused'].includes(run.ending?.error?.code ?? '');
  own.suspectFiles = isRefused ? attachmentsOf(run.task).map(({ id }) => id) : [];
}

function withholdSuspects({ suspectFiles, withheldFiles }: ContextState, session: SessionState, run: RunState): void {
  // Requests are cached by the history's array.
  if (suspectFiles.length > 0) session.history = [...session.history];
  for (const id of suspectFiles.splice(0)) withheldFiles.add(id);
  for (const { id } of attachmentsOf(run.task)) withheldFiles.delete(id);
}

function takeArrivals(own: ContextState, session: SessionState, run: RunState): void {
  if (!own.arriving) return;
  const { attachments, note, setAside } = own.arriving;
  const files = attachments.map(({ id, name, mediaType, bytes }) => ({ id, name, mediaType, bytes }));
  own.arriving = undefined;
  own.attachments = withLatest(own.attachments, attachments);
  own.files = withLatest(own.files, files);
  own.needsReader ||= setAside === true;
  if (run.task.kind !== 'agent') return;
  // The kernel has just added the user's message, and no request has held it yet.
  const { content } = session.history.pop() as Message;
  remember(session, noteOf(note));
  remember(session, { role: 'user', content, attachments: files });
}

export const variablesOf = ({ variables }: ContextState): Record<string, unknown> =>
  Object.fromEntries([...variables].map(([key, json]) => [key, JSON.parse(json)]));

export const contextEvents = defineEvents<ContextEvent, ContextState, ArtifactEvent>({
  name: 'context',
  version: 3,
  initial: () => ({
    files: [],
    attachments: [],
    suspectFiles: [],
    withheldFiles: new Set(),
    needsReader: false,
    variables: new Map(),
    pins: new Map(),
    unshown: new Set(),
  }),
  runFields: ['arriving'],
  reducers: {
    'attachments.read'(own, event, session) {
      own.arriving = event;
      session.untrustedBy ??= ATTACHMENT;
    },
    'context.capped': (own, { window }) => void (own.cappedWindow = window),
    'context.compacted'(own, { cut, digest, note }, session) {
      const kept = session.history.filter((_, index) => index === cut.request || index >= cut.from);
      session.history = [Object.freeze(noteOf(note)), ...kept];
      own.digest = digest;
    },
    'context.redacted'(own, { digest, note, dropped }, session) {
      session.history = [Object.freeze(noteOf(note)), ...session.history.slice(1)];
      own.digest = digest;
      own.files = own.files.filter(({ id }) => !dropped.includes(id));
    },
    'state.set'({ unshown, variables }, { key, json }) {
      unshown.add(key);
      assign(variables, key, json);
    },
    'state.pinned': ({ pins }, { key, text }) => assign(pins, key, text),
    'state.shown'({ unshown }, { note }, session) {
      unshown.clear();
      remember(session, noteOf(note));
    },
    'artifact.stored': (own, { artifact }) => void (own.files = withLatest(own.files, [artifact])),
    'context.replaced': (own) => void (own.digest = undefined),
    // The plan's models may be others.
    'plan.set': (own) => void (own.cappedWindow = undefined),
    'run.started': (own) => void (own.arriving = undefined),
    'run.prepared'(own, _event, session) {
      if (!session.run) return;
      withholdSuspects(own, session, session.run);
      takeArrivals(own, session, session.run);
    },
    'message.joined'(own, { task }, session) {
      if (session.run && attachmentsOf(task).length > 0) takeArrivals(own, session, session.run);
    },
    'run.ended'(own, { runId }, { run }) {
      if (run?.task.runId === runId && run.prepared) noteSuspects(own, run);
    },
  },
  modelOnly: ['context.compacted', 'context.redacted', 'state.shown'],
  view(own, run) {
    if (run.progress) run.progress.variables = variablesOf(own);
  },
  details: {
    'attachments.read': ({ attachments }) => attachments.map(({ name }) => name).join(', '),
    'context.compacted': ({ note }) => note,
    'context.capped': ({ window }) => `to ${window} tokens`,
    'state.set': ({ key }) => key,
    'state.pinned': ({ key }) => key,
  },
  spans: { 'context.compacted': () => ({ name: 'compact_context' }) },
});
