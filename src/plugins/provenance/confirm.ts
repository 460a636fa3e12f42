// After outside text, a call whose values no trusted source gave waits for a person.
import type { CallState } from '../../kernel/runtime/events.ts';
import { onlyReads } from '../../kernel/runtime/ledger/ledger.ts';
import type { Admitted } from '../../kernel/runtime/middleware.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { Tool } from '../../tools/tool.ts';
import { recordVerdict } from '../guardrails/screen.ts';
import { provenanceEvents } from './events.ts';
import { type Argument, namesRecipient } from './identifiers.ts';
import type { Source, Tracer } from './sources.ts';
import { listed, MOST_TRACED, quote } from './wording.ts';

type Traced = Argument & { source?: Source };

const isRecipient = ({ role }: Argument): boolean => role === 'recipient' || role === 'url';

const isAddressedByConfig = ({ fixedRecipient, bind = {} }: Tool): boolean =>
  fixedRecipient === true || Object.keys(bind).some(namesRecipient);

function describe(traced: Traced): string {
  const { source } = traced;
  if (!source) return `${quote(traced)} has no known source`;
  return `${quote(traced)} is from ${source.name}${source.isTrusted ? '' : ' (outside text)'}`;
}

/** A value and its source, as a confirmation's `details` list them. */
const detailOf = ({ field, value, source }: Traced) => ({
  field,
  value,
  source: source?.name ?? null,
  trusted: source?.isTrusted ?? false,
});

/** Any text may carry data out, so it is the recipient that must be known. */
const isUnaddressed = (tool: Tool, given: readonly Argument[]): boolean =>
  tool.outgoing === true && !given.some(isRecipient) && !isAddressedByConfig(tool);

function isDoubtful({ role, source }: Traced, isCode: boolean, goesAnywhere: boolean): boolean {
  if (source?.isTrusted) return false;
  // A workflow's code has its constants, and nothing in its input can talk it round.
  if (isCode) return source ? !source.isInput : goesAnywhere && (role === 'text' || role === 'name');
  return role !== 'name' || source !== undefined || goesAnywhere;
}

function recordTraced(scope: RunScope, call: CallState, given: readonly Argument[], trusted: readonly Traced[]): void {
  const all = Map.groupBy(given, ({ field }) => field);
  const fields = [...Map.groupBy(trusted, ({ field }) => field)].flatMap(([field, values]) =>
    values.length === all.get(field)?.length
      ? { field, sources: [...new Set(values.map(({ source }) => source!.name))] }
      : [],
  );
  if (fields.length > 0) provenanceEvents.append(scope, { type: 'provenance.traced', callId: call.id, fields });
}

export async function checkSources(
  scope: RunScope,
  call: CallState,
  admitted: Admitted,
  given: readonly Argument[],
  tracer: Tracer,
): Promise<Admitted> {
  const { tool, confirm } = admitted;
  const [isCode, goesAnywhere] = [scope.run.task.kind === 'workflow', isUnaddressed(tool, given)];
  // A workflow trusts its input, so the call that starts it is traced as a write.
  const onlyFetches = onlyReads(admitted) && !tool.outgoing;
  const chosen = given.filter(({ role }) => (onlyFetches ? role === 'url' : role !== 'text' || goesAnywhere));
  const traced: Traced[] = [];
  for (const each of chosen.slice(0, MOST_TRACED)) traced.push({ ...each, source: await tracer.sourceOf(each) });
  const doubtful = traced.filter((each) => isDoubtful(each, isCode, goesAnywhere));
  const trusted = traced.filter(({ source }) => source?.isTrusted);
  const isFirstLook = !call.screened && call.confirmedTerms === undefined;
  if (isFirstLook && !onlyReads(admitted)) recordTraced(scope, call, given, trusted);

  const values = [...doubtful, ...trusted];
  let reason: string;
  if (doubtful.length > 0) reason = listed(values.map(describe), '; ');
  else if (chosen.length > MOST_TRACED) reason = `it has over ${MOST_TRACED} values, too many to trace`;
  else if (goesAnywhere && !isCode && chosen.length === 0) reason = 'it sends data out, and names no recipient';
  else return admitted;

  const about = { stage: 'call', guardrail: 'untrusted-content', callId: call.id, tool: tool.name } as const;
  if (call.confirmedTerms === undefined) recordVerdict(scope, { ...about, verdict: 'ask', reason });
  const message = `${tool.name} needs confirmation, since this session holds outside text: ${reason}.`;
  const details = { sources: values.map(detailOf) };
  return { ...admitted, confirm: { message: confirm ? `${confirm.message} ${message}` : message, details } };
}
