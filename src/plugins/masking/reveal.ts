// What becomes of placeholders and sensitive values in a call's arguments.
import { isReadable, type OpenedArtifact, withText } from '../../base/artifact.ts';
import { isWithin } from '../../base/field-paths.ts';
import { isRecord, jsonOrText, parseJson, toStorable, mapTexts } from '../../base/json.ts';
import { repairArguments } from '../../base/messages/repair.ts';
import { checkCall } from '../../kernel/runtime/call/admit.ts';
import { callerOf } from '../../kernel/runtime/call/context.ts';
import type { CallResult, CallState } from '../../kernel/runtime/events.ts';
import type { Admitted } from '../../kernel/runtime/middleware.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { checkArguments, parseArguments } from '../../tools/arguments.ts';
import type { Tool } from '../../tools/tool.ts';
import { compactForm } from './detection/detect.ts';
import { shortForm, shortFormOfPlaceholder } from './detection/placeholders.ts';
import { type MaskedValue, maskingEvents } from './events.ts';
import { getsMasked, type Masker, vaultOf } from './masker.ts';

function isRevealed({ reveal = [] }: Tool, path: readonly string[], kind: string): boolean {
  if (!isRecord(reveal)) return (reveal as readonly string[]).some((field) => isWithin(field, path));
  return Object.entries(reveal).some(([field, kinds]) => isWithin(field, path) && [kinds].flat().includes(kind));
}

/** The model cannot reformat what it cannot see, so a whole argument is tried as written, bare, and as a number. */
const FORMS: ((entry: MaskedValue) => unknown)[] = [
  ({ value }) => value,
  ({ kind, value }) => compactForm(kind, value),
  ({ kind, value }) => jsonOrText(compactForm(kind, value)),
];

/** The arguments with their placeholders swapped, or the result that tells the model why they cannot be. */
export async function revealArguments(
  masker: Masker,
  scope: RunScope,
  call: CallState,
  tool: Tool,
  text: string,
): Promise<string | CallResult> {
  const read = parseArguments(repairArguments(text));
  if ('problem' in read) return text;
  const held = vaultOf(scope)?.byPlaceholder;
  let fault: CallResult | undefined;

  function swapInside(placeholder: string, path: string[]): string | undefined {
    const entry = held?.get(placeholder);
    if (entry && isRevealed(tool, path, entry.kind)) return entry.value;
    if (entry && getsMasked(tool)) return shortForm(entry.kind, entry.value);
    const [outcome, reason] = entry
      ? (['invalid', 'must be a whole argument here. Pass it alone, or leave it out of the text'] as const)
      : (['refused', 'stands for no value in this conversation'] as const);
    fault ??= { outcome, content: `Not run: the placeholder in "${path.join('.')}" ${reason}.` };
    return undefined;
  }

  const swapAll = (form: (typeof FORMS)[number]): unknown =>
    mapTexts(read.parsed, (written, path) => {
      // Models sometimes drop the brackets.
      const whole = held?.get(written.trim()) ?? held?.get(`[${written.trim()}]`);
      if (!whole) return masker.scanner.swapPlaceholders(written, (found) => swapInside(found, path));
      const mayPass = !getsMasked(tool) || isRevealed(tool, path, whole.kind);
      return mayPass ? (form(whole) as string) : shortForm(whole.kind, whole.value);
    });

  const forms = FORMS.map(swapAll);
  if (fault) {
    const judged = { stage: 'call', guardrail: 'placeholder', verdict: 'block', reason: fault.content } as const;
    maskingEvents.append(scope, { type: 'guardrail.judged', ...judged, callId: call.id, tool: tool.name });
    return fault;
  }
  if (forms[0] === read.parsed) return text;
  for (const form of forms) {
    if (!('problem' in (await checkArguments(tool, form, callerOf(scope))))) return JSON.stringify(form);
  }
  return JSON.stringify(forms[0]);
}

/** Covers values that never were placeholders: a workflow's, a hook's, or those that a model read from an image. */
export async function maskOutgoing(
  masker: Masker,
  scope: RunScope,
  admitted: Admitted,
): Promise<Admitted | CallResult> {
  const { tool, input } = admitted;
  const known = vaultOf(scope)?.known;
  const masked = mapTexts(input, (text, path) => {
    if (Object.hasOwn(tool.bind ?? {}, path[0] ?? '')) return text;
    const value = (kind: string, found: string) => (isRevealed(tool, path, kind) ? undefined : shortForm(kind, found));
    return masker.scanner.swap(text, { value, placeholder: () => undefined }, known, path);
  });
  if (masked === input) return admitted;
  const checked = await checkCall(scope, tool, toStorable(masked));
  if ('tool' in checked) return { ...admitted, ...checked };
  const content = `Not run: the \`reveal\` of ${tool.name} does not allow a sensitive value that the arguments hold.`;
  return { outcome: 'refused', content };
}

/** Or an artifact's id would carry out what the arguments may not. `reveal` counts for the fields that hold the id. */
export function maskFile(
  masker: Masker,
  scope: RunScope,
  call: CallState,
  tool: Tool,
  file: OpenedArtifact,
): OpenedArtifact {
  if (!isReadable(file)) return file;
  const paths: string[][] = [];
  mapTexts(parseJson(repairArguments(call.arguments)), (text, path) => {
    if (text === file.id) paths.push(path);
    return text;
  });
  const value = (kind: string, found: string) =>
    paths.some((path) => isRevealed(tool, path, kind)) ? undefined : shortForm(kind, found);
  const swaps = { value, placeholder: shortFormOfPlaceholder };
  return withText(file, masker.scanner.swap(file.text(), swaps, vaultOf(scope)?.known));
}
