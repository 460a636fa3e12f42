// The sensitive values that calls touch: their kinds for the audit, and the fields that are marked.
import { endsIn, mapFields } from '../../base/field-paths.ts';
import { parseExactly, parseVerbatim, mapTexts } from '../../base/json.ts';
import type { CallResult, CallState } from '../../kernel/runtime/events.ts';
import type { Admitted } from '../../kernel/runtime/middleware.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { JsonSchema } from '../../models/model.ts';
import { hasMarks, hideAll, hideMarked } from '../../tools/rules/marks.ts';
import type { Tool } from '../../tools/tool.ts';
import { MARKED, shortForm } from './detection/placeholders.ts';
import { type MaskedValue, maskingEvents } from './events.ts';
import { issuing, keep, type Masker, vaultOf } from './masker.ts';

function swapFields(
  { sensitive = [] }: Tool,
  schema: JsonSchema | undefined,
  data: unknown,
  hide: (text: string) => string,
): unknown {
  const listed = mapFields(
    data,
    (path) => sensitive.some((field) => endsIn(field, path)),
    (value) => hideAll(value, hide),
  );
  return hasMarks(schema) ? hideMarked(schema, listed, hide) : listed;
}

/** A copy with placeholders in the marked fields, or nothing if no such field is there. */
function hideFields(scope: RunScope, tool: Tool, schema: JsonSchema | undefined, data: unknown): unknown {
  const hidden = new Map<string, string>();
  const masked = issuing(scope, (issue) => {
    const marked = swapFields(tool, schema, data, (text) => {
      if (hidden.has(text) || vaultOf(scope)?.byPlaceholder.has(text)) return text;
      const placeholder = scope.session.isWritable ? issue(MARKED, text) : shortForm(MARKED, text);
      hidden.set(placeholder, text);
      return placeholder;
    });
    return hidden.size > 0 ? marked : undefined;
  });
  const placed: MaskedValue[] = [];
  mapTexts(masked, (placeholder, path) => {
    const value = hidden.get(placeholder);
    if (value !== undefined)
      placed.push({
        placeholder,
        kind: MARKED,
        value,
        field: path.at(-1),
        typed: vaultOf(scope)?.byPlaceholder.get(placeholder)?.typed,
      });
    return placeholder;
  });
  keep(scope, new Map(placed.map((each) => [`${each.placeholder}${each.field}`, each])).values());
  return masked;
}

/** A result for a person, with `***` in the fields that any of the tools marks. */
export function hideMarkedFields(tools: readonly Tool[], result: unknown): unknown {
  const marking = tools.filter((tool) => tool.sensitive || hasMarks(tool.outputJsonSchema));
  if (marking.length === 0) return result;
  const parsed = typeof result === 'string' && /^\s*[[{]/.test(result) ? parseVerbatim(result) : undefined;
  const hidden = marking.reduce(
    (data, tool) => swapFields(tool, tool.outputJsonSchema, data, (text) => shortForm(MARKED, text)),
    parsed ?? result,
  );
  return parsed === undefined ? hidden : JSON.stringify(hidden);
}

function noteKinds(masker: Masker, scope: RunScope, call: CallState, where: 'arguments' | 'result', text: string) {
  const vault = vaultOf(scope);
  const spans = masker.scanner.find(text, vault?.known);
  if (spans.length === 0) return false;
  const kinds = new Set(
    spans.flatMap(({ kind, start, end }) => kind || (vault?.byPlaceholder.get(text.slice(start, end))?.kind ?? [])),
  );
  if (kinds.size > 0 && scope.session.isWritable)
    maskingEvents.append(scope, {
      type: 'pii.touched',
      callId: call.id,
      tool: call.tool,
      in: where,
      kinds: [...kinds],
    });
  return true;
}

/** Makes the arguments' values known to the session, so that they are masked wherever the tool repeats them. */
export function noteArguments(masker: Masker, scope: RunScope, call: CallState, { tool, input }: Admitted): void {
  const schema = tool.spec.inputSchema;
  const marked = (tool.sensitive || hasMarks(schema)) && hideFields(scope, tool, schema, input);
  if (call.approved === 'as-asked' || call.screened) return;
  const data = marked || input;
  if (noteKinds(masker, scope, call, 'arguments', JSON.stringify(data))) masker.forModel(scope, data, 'model');
}

/** Only a field's place says that it is sensitive, so it is swapped now. All else is when a request is made. */
function hideResultFields(scope: RunScope, tool: Tool, result: CallResult): CallResult {
  const schema = tool.outputJsonSchema;
  if (!tool.sensitive && !hasMarks(schema)) return result;
  const parsed = parseVerbatim(result.content);
  const isText = result.encoding === 'text' && (typeof parsed !== 'object' || /^\s*[^\s[{]/.test(result.content));
  const hidden = hideFields(scope, tool, schema, isText ? result.content : parsed);
  // A workflow's code gets the real values.
  if (hidden === undefined || scope.run.task.kind === 'workflow') return result;
  return { ...result, content: isText ? (hidden as string) : JSON.stringify(hidden) };
}

/** `isClean` means that it holds nothing to mask. */
export function noteResult(
  masker: Masker,
  scope: RunScope,
  call: CallState,
  tools: readonly Tool[],
  given: CallResult,
) {
  let result = tools.reduce((each, tool) => hideResultFields(scope, tool, each), given);
  const isClean = !noteKinds(masker, scope, call, 'result', result.content);
  if (!isClean && tools.at(-1)?.delegates && scope.run.task.kind === 'workflow') {
    const guards = maskingEvents.of(scope.session.state);
    const content =
      result.encoding === 'text'
        ? masker.restore(result.content, guards)
        : JSON.stringify(masker.restore(parseExactly(result.content), guards));
    result = { ...result, content };
  }
  return { result, isClean };
}
