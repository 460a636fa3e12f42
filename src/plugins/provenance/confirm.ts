// After outside text, a call whose values no trusted source gave waits for a person.
import type { CallState } from '../../kernel/runtime/events.ts';
import type { Admitted } from '../../kernel/runtime/middleware.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { Tool } from '../../tools/tool.ts';
import { recordVerdict } from '../guardrails/screen.ts';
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

/** Says why the call must be confirmed, if it must. */
async function findDoubt(
  scope: RunScope,
  tool: Tool,
  given: readonly Argument[],
  tracer: Tracer,
): Promise<{ reason: string; values: Traced[] } | undefined> {
  const onlyFetches = tool.effect === 'read' && !tool.outgoing;
  // Any text may carry data out, so it is the recipient that must be known.
  const isUnaddressed = tool.outgoing && !given.some(isRecipient) && !isAddressedByConfig(tool);
  const chosen = given.filter(({ role }) => (onlyFetches ? role === 'url' : role !== 'text' || isUnaddressed));
  const isCode = scope.run.task.kind === 'workflow';
  const isDoubtful = ({ role, source }: Traced): boolean => {
    if (source?.isTrusted) return false;
    // A workflow's code has its constants, and nothing in its input can talk it round.
    if (isCode) return source ? !source.isInput : role === 'text' || (isUnaddressed === true && role === 'name');
    return role !== 'name' || source !== undefined || isUnaddressed === true;
  };

  // A batch has many names that a model has worded, and they come last.
  const ordered = chosen.toSorted((a, b) => Number(a.role === 'name') - Number(b.role === 'name'));
  const traced: Traced[] = [];
  for (const each of ordered.slice(0, MOST_TRACED)) traced.push({ ...each, source: await tracer.sourceOf(each) });
  const doubtful = traced.filter(isDoubtful);
  const values = [...doubtful, ...traced.filter((each) => each.source?.isTrusted)];
  if (isUnaddressed && !isCode && chosen.length === 0)
    return { reason: 'it sends data out, and names no recipient', values };
  if (doubtful.length > 0) return { reason: listed(values.map(describe), '; '), values };
  return chosen.length > MOST_TRACED
    ? { reason: `it has over ${MOST_TRACED} values, too many to trace`, values }
    : undefined;
}

export async function checkSources(
  scope: RunScope,
  call: CallState,
  admitted: Admitted,
  given: readonly Argument[],
  tracer: Tracer,
): Promise<Admitted> {
  const { tool, confirm } = admitted;
  const doubt = await findDoubt(scope, tool, given, tracer);
  if (!doubt) return admitted;
  const { reason, values } = doubt;
  const about = { stage: 'call', guardrail: 'untrusted-content', callId: call.id, tool: tool.name } as const;
  if (call.confirmedTerms === undefined) recordVerdict(scope, { ...about, verdict: 'ask', reason });
  const message = `${tool.name} needs confirmation, since this session holds outside text: ${reason}.`;
  const details = { sources: values.map(detailOf) };
  return { ...admitted, confirm: { message: confirm ? `${confirm.message} ${message}` : message, details } };
}
