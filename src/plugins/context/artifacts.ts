// Artifacts in a run: setting results aside, reading them, and passing them to tools.
import { artifactNotFound, isReadable } from '../../base/artifact.ts';
import { codeOf, messageOf, ToolError } from '../../base/errors.ts';
import { isRecord, nestsDeeperThan, parseExactly, parseVerbatim } from '../../base/json.ts';
import { repairArguments } from '../../base/messages/repair.ts';
import { fitsTokens } from '../../base/messages/tokens.ts';
import { DEEPEST_NESTING, LONGEST_VALUE } from '../../base/size.ts';
import { ownTool } from '../../kernel/agents/own-tool.ts';
import type { CallResult } from '../../kernel/runtime/events.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { ToolSpec } from '../../models/model.ts';
import type { Tool } from '../../tools/tool.ts';
import { labelOf, preview, showMatches, showPart } from './excerpts.ts';
import { findReferences } from './references.ts';
import type { Workspace } from './workspace.ts';

const LONGEST_SEARCH = 200;

const READ: ToolSpec = {
  name: 'read_artifact',
  description: 'Reads one part of a stored result, file or source of a summary or, with `search`, finds text in it.',
  inputSchema: {
    type: 'object',
    properties: {
      id: { type: 'string' },
      part: { type: 'integer', description: 'From 1. With `search`, the part to start at.' },
      search: { type: 'string', description: 'Plain text, in any case.' },
    },
    required: ['id'],
  },
};

async function readArtifact(workspace: Workspace, scope: RunScope, args: Record<string, unknown>): Promise<string> {
  const [part, search] = [Number(args.part ?? 1), args.search ?? ''];
  if (!Number.isInteger(part) || part < 1) throw new ToolError('`part` must be a whole number from 1 up.');
  if (typeof search !== 'string' || search.length > LONGEST_SEARCH)
    throw new ToolError(`\`search\` must be text of at most ${LONGEST_SEARCH} characters.`);
  const artifact = await workspace.artifacts.get(scope, String(args.id)).catch((error: unknown) => {
    throw codeOf(error) === 'artifact_not_found' ? new ToolError(messageOf(error)) : error;
  });
  const read = await workspace.textOf(scope, artifact);
  if (typeof read !== 'string') throw new ToolError(`${read.problem} Pass its id to a tool.`);
  const text = workspace.mask(scope, read);
  const tokens = workspace.largestInline(scope) * 0.9;
  return search ? showMatches(artifact.id, text, search, part, tokens) : showPart(artifact.id, text, part, tokens);
}

export const readerTool = (workspace: Workspace, scope: RunScope): Tool => ({
  ...ownTool<string>(READ, (args) => readArtifact(workspace, scope, args)),
  keepsPlaceholders: true,
});

async function storeResult(workspace: Workspace, scope: RunScope, tool: Tool, result: CallResult): Promise<CallResult> {
  const name = `${tool.name.slice(0, 200)}.${result.encoding ? 'txt' : 'json'}`;
  const artifact = await workspace.artifacts.put(scope, 'result', { name, data: result.content });
  const content = preview(artifact, workspace.mask(scope, result.content), workspace.largestInline(scope));
  return { ...result, content, encoding: 'text' };
}

/** A workflow's results go to code, and stay whole. So do a program's. */
export function setAsideIfLarge(
  workspace: Workspace,
  scope: RunScope,
  tool: Tool,
  result: CallResult,
): CallResult | Promise<CallResult> {
  if (scope.run.task.kind !== 'agent' || tool.spec === READ) return result;
  const most = workspace.largestInline(scope);
  const isSmall = 2 * result.content.length <= most || fitsTokens(result.content, most);
  return isSmall ? result : storeResult(workspace, scope, tool, result);
}

async function fillIn(workspace: Workspace, scope: RunScope, tool: Tool, text: string): Promise<string | CallResult> {
  const args = nestsDeeperThan(text, DEEPEST_NESTING) ? undefined : parseVerbatim(text);
  if (!isRecord(args)) return text;
  const { artifacts } = workspace;
  const wrong = (problem: string): CallResult => ({ outcome: 'invalid', content: `Not run: ${problem}` });
  let bytes = 0;
  for (const { id, wants, replace } of findReferences(args, tool.spec.inputSchema)) {
    // Caught here, a wrong id cannot make a write throw, which would leave its outcome unknown.
    if (!(await artifacts.store.has(artifacts.ownerOf(scope.run.task.user), id)))
      return wrong(artifactNotFound(id).problem);
    if (wants === 'id') continue;
    const artifact = await artifacts.get(scope, id);
    if (!isReadable(artifact)) return wrong(`${labelOf(artifact)} is not UTF-8 text, so only its id can be passed.`);
    if ((bytes += artifact.bytes) > LONGEST_VALUE) return wrong('the artifacts are over 16 MB. Pass only their ids.');
    // As if the model had written it out, so that a reference is no way around the rules for sensitive values.
    const content = workspace.mask(scope, artifact.text());
    const isValue = wants === 'value' && !nestsDeeperThan(content, DEEPEST_NESTING);
    replace(isValue ? (parseExactly(content) ?? content) : content);
  }
  return bytes > 0 ? JSON.stringify(args) : text;
}

/** A model's arguments with their syntax mended, and artifacts' contents in place of references to them. */
export function readArguments(
  workspace: Workspace,
  scope: RunScope,
  tool: Tool,
  written: string,
): string | Promise<string | CallResult> {
  if (scope.run.task.kind !== 'agent') return written;
  const text = repairArguments(written);
  return text.includes('art_') && tool.spec !== READ ? fillIn(workspace, scope, tool, text) : text;
}
