// A task's files: stored when it is accepted, read when its run starts.
import { readFile, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { type Attachment, LARGEST_ARTIFACT_BYTES, type NewArtifact } from '../../base/artifact.ts';
import { LongreinError, messageOf } from '../../base/errors.ts';
import { fitsTokens } from '../../base/messages/tokens.ts';
import { section } from '../../base/sections.ts';
import { suggest } from '../../base/spelling.ts';
import type { AcceptedTask } from '../../kernel/runtime/events.ts';
import { ATTACHMENT } from '../../kernel/runtime/outside-text.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { TaskAttachment } from './config.ts';
import { contextEvents } from './events.ts';
import { labelOf, preview } from './excerpts.ts';
import { extractFields, type Binding } from './extract.ts';
import type { Workspace } from './workspace.ts';

const invalid = (problem: string, hint: string): LongreinError => new LongreinError('invalid_task', problem, hint);

const MOST_ATTACHED_BYTES = 2 * LARGEST_ARTIFACT_BYTES;

/** A file that cannot be read is reported when it is loaded. */
const sizeOf = async (given: TaskAttachment): Promise<number> =>
  'data' in given ? given.data.length : ((await stat(given.path).catch(() => undefined))?.size ?? 0);

async function load(given: TaskAttachment, index: number): Promise<NewArtifact> {
  if ('data' in given) return { ...given, name: given.name ?? `attachment-${index + 1}` };
  const { path, mediaType, name = basename(path) } = given;
  try {
    const stats = await stat(path);
    if (!stats.isFile()) throw new Error('it is not a file');
    if (stats.size > LARGEST_ARTIFACT_BYTES) throw new Error(`it is over ${LARGEST_ARTIFACT_BYTES / 2 ** 20} MB`);
    return { name, mediaType, data: await readFile(path) };
  } catch (error) {
    throw invalid(
      `The attachment ${path} cannot be read: ${messageOf(error)}.`,
      'A relative path starts at the working folder.',
    );
  }
}

/** Stores the files now, since a worker elsewhere may run the task. */
export async function storeAttachments(
  { artifacts }: Workspace,
  bindings: ReadonlyMap<string, Binding>,
  given: readonly TaskAttachment[],
  task: AcceptedTask,
): Promise<Attachment[]> {
  const stray = given.find(({ schema }) => schema !== undefined && !bindings.has(schema))?.schema;
  if (stray)
    throw invalid(`There is no "${stray}" under \`attachments\` in the config.`, suggest(stray, bindings.keys()));
  const stored: Attachment[] = [];
  const sizes = await Promise.all(given.map(sizeOf));
  if (sizes.reduce((sum, size) => sum + size, 0) > MOST_ATTACHED_BYTES)
    throw invalid(
      `The attachments are over ${MOST_ATTACHED_BYTES / 2 ** 20} MB together.`,
      'Send them with several tasks.',
    );
  for (const [index, file] of (await Promise.all(given.map(load))).entries())
    stored.push({
      ...(await artifacts.store.put(artifacts.homeOf(task), 'file', file, ATTACHMENT)),
      schema: given[index]?.schema,
    });
  return stored;
}

/** What the model reads of a file that it is not sent as one. */
async function showContent(workspace: Workspace, scope: RunScope, attachment: Attachment, tokens: number) {
  if (workspace.sendsAsFile(attachment)) return { shown: [] };
  const text = await workspace.textOf(scope, await workspace.artifacts.get(scope, attachment.id));
  if (typeof text !== 'string') {
    // A file's name may be personal, and so stays out of the log.
    const message = text.message.replace(attachment.name, `The attachment ${attachment.id}`);
    scope.services.log({ level: 'warn', code: text.code, message, runId: scope.context.id });
    return { shown: [text.problem] };
  }
  workspace.noteAttached(scope, text);
  if (fitsTokens(text, tokens)) return { shown: [text] };
  return { shown: [preview(attachment, workspace.mask(scope, text), tokens)], setAside: true as const };
}

export async function readAttachments(
  workspace: Workspace,
  bindings: ReadonlyMap<string, Binding>,
  scope: RunScope,
  given: readonly Attachment[],
): Promise<void> {
  await workspace.routesOf(scope)[0]?.lookUpWindow?.();
  // Together they take at most three times what one may.
  const tokens = workspace.largestInline(scope) * Math.min(1, 3 / given.length);
  const attachments: Attachment[] = [];
  const notes: string[] = [];
  let setAside: true | undefined;
  for (const each of given) {
    const fields =
      each.schema === undefined ? undefined : await extractFields(workspace, scope, each, bindings.get(each.schema));
    const content = await showContent(workspace, scope, each, tokens);
    const checked =
      fields === undefined ? [] : [`Read from it as "${each.schema}" and validated: ${JSON.stringify(fields)}`];
    attachments.push({ ...each, fields });
    notes.push(
      section('attachment', [`The user has attached ${labelOf(each)}.`, ...checked, ...content.shown].join('\n')),
    );
    setAside ??= content.setAside;
  }
  contextEvents.append(scope, { type: 'attachments.read', attachments, note: notes.join('\n'), setAside });
}
