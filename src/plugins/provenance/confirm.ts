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

/** Says why the call must be confirmed, if it must. */
async function findDoubt(
  scope: RunScope,
  tool: Tool,
  given: readonly Argument[],
  tracer: Tracer,
): Promise<string | undefined> {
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
  if (doubtful.length === 0)
    return chosen.length > MOST_TRACED ? `it has over ${MOST_TRACED} values, too many to trace` : undefined;
  const others = traced.filter((each) => each.source?.isTrusted);
  return listed([...doubtful, ...others].map(describe), '; ');
}

export async function checkSources(
  scope: RunScope,
  call: CallState,
  admitted: Admitted,
  given: readonly Argument[],
  tracer: Tracer,
): Promise<Admitted> {
  const { tool, ask } = admitted;
  const reason = await findDoubt(scope, tool, given, tracer);
  if (reason === undefined) return admitted;
  recordVerdict(scope, {
    stage: 'call',
    guardrail: 'untrusted-content',
    verdict: 'ask',
    reason,
    callId: call.id,
    tool: tool.name,
  });
  const message = `${tool.name} needs confirmation, since this session holds outside text: ${reason}.`;
  return { ...admitted, ask: { kind: 'approval', message: ask ? `${ask.message} ${message}` : message } };
}
