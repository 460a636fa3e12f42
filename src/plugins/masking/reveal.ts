// What becomes of placeholders and sensitive values in a call's arguments.
import { jsonOrText, mapTexts } from '../../base/json.ts';
import { repairArguments } from '../../base/messages/repair.ts';
import { callerOf } from '../../kernel/runtime/call/context.ts';
import type { CallResult, CallState } from '../../kernel/runtime/events.ts';
import type { Admitted } from '../../kernel/runtime/middleware.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { checkArguments, parseArguments } from '../../tools/arguments.ts';
import type { Tool } from '../../tools/tool.ts';
import { compactForm } from './detection/detect.ts';
import { type MaskedValue, maskingEvents } from './events.ts';
import { type Masker, vaultOf } from './masker.ts';
import { findObjection, isRevealed } from './policy.ts';
import { isShortForm, SHORT_FORM, swapBack } from './swap-back.ts';

/** The model cannot reformat what it cannot see, so a whole argument is tried as written, bare, and as a number. */
const FORMS: ((entry: MaskedValue) => unknown)[] = [
  ({ value }) => value,
  ({ kind, value }) => compactForm(kind, value),
  ({ kind, value }) => jsonOrText(compactForm(kind, value)),
];

function refuse(scope: RunScope, call: CallState, tool: Tool, problem: string): CallResult {
  const reason = `Not run: ${problem}.`;
  const judged = { stage: 'call', guardrail: 'placeholder', verdict: 'block', reason } as const;
  maskingEvents.append(scope, { type: 'guardrail.judged', ...judged, callId: call.id, tool: tool.name });
  return { outcome: 'refused', content: reason };
}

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
  const vault = vaultOf(scope);
  let problem: string | undefined;

  function swap(written: string, path: string[], form: (typeof FORMS)[number]): { text: string; fault?: string } {
    // Models sometimes drop the brackets.
    const whole = vault?.byPlaceholder.get(written.trim()) ?? vault?.byPlaceholder.get(`[${written.trim()}]`);
    if (whole) return { text: form(whole) as string, fault: findObjection(tool, path, whole, true) };
    if (isShortForm(written, vault)) return { text: written, fault: SHORT_FORM };
    return swapBack(masker.scanner, vault, written, (entry) => findObjection(tool, path, entry, false));
  }

  const swapAll = (form: (typeof FORMS)[number]): unknown =>
    mapTexts(read.parsed, (written, path) => {
      const swapped = swap(written, path, form);
      if (swapped.fault) problem ??= `the placeholder in "${path.join('.')}" ${swapped.fault}`;
      return swapped.text;
    });

  const asWritten = swapAll(FORMS[0]!);
  if (problem) return refuse(scope, call, tool, problem);
  if (asWritten === read.parsed) return text;
  for (const form of FORMS) {
    const args = swapAll(form);
    if (!('problem' in (await checkArguments(tool, args, callerOf(scope))))) return JSON.stringify(args);
  }
  return JSON.stringify(asWritten);
}

/** Covers values that never were placeholders: a workflow's, a hook's, or those that a model read from an image. */
export function checkOutgoing(masker: Masker, scope: RunScope, call: CallState, admitted: Admitted) {
  const { tool, input } = admitted;
  const known = vaultOf(scope)?.known;
  let problem: string | undefined;
  mapTexts(input, (text, path) => {
    if (Object.hasOwn(tool.bind ?? {}, path[0] ?? '')) return text;
    const barred = masker.scanner.find(text, known, path).find(({ kind }) => kind && !isRevealed(tool, path, kind));
    if (barred)
      problem ??= `"${path.join('.')}" holds a sensitive value (${barred.kind}), which the \`reveal\` of ${tool.name} does not allow there`;
    return text;
  });
  return problem ? refuse(scope, call, tool, problem) : admitted;
}
