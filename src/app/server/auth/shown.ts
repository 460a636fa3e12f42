// Keeps the results of tools that are not `shown` from a caller who is not staff. Every route reads through this.
import { LongreinError } from '../../../base/errors.ts';
import type { User } from '../../../base/identity.ts';
import { isGranted } from '../../../base/permissions.ts';
import { READ_RUNS } from '../../../kernel/api/scoped.ts';
import { CALL_ANY_TOOL } from '../../../kernel/api/tool-access.ts';
import { viewThrough } from '../../../kernel/api/view-through.ts';
import type { Deployment } from '../../../kernel/deployment.ts';
import type { CallResult } from '../../../kernel/runtime/events.ts';
import type { RunEvent } from '../../../kernel/runtime/records.ts';
import type { LiveEvent, Run, Wait } from '../../../kernel/runtime/run.ts';
import { DECIDE } from '../../../kernel/runtime/verdicts.ts';
import { DIRECT_CALL } from '../../../kernel/workflows/direct-call.ts';
import type { Harness } from '../../api.ts';

const NOT_SHOWN = 'The result is not shown.';
const FAILED = 'A step has failed. Its error is not shown.';

/** The errors of a direct call that may quote the tool's own, and what is said in their place. */
const QUOTING: Record<string, string> = {
  tool_failed: 'has failed, and its error is not shown',
  result_unrecordable: 'has succeeded, but its result cannot be recorded',
  call_waiting: 'has no result yet',
};

/** A delegated run is all a tool's work: its task is an argument, and its answer a result. */
const isDelegated = (session: string): boolean => /\/run_[\da-f]{16,}$/.test(session);

export const seesAllResults = ({ roles }: Deployment, user: User): boolean =>
  [READ_RUNS, 'sessions:read'].some((permission) => isGranted(roles, user, permission));

/** A result does not say whether a fallback gave it. */
function isShown(tools: Deployment['tools'], name: string | undefined): boolean {
  const tool = tools.find(name ?? '');
  return tool?.shown === true && (tool.fallback === undefined || isShown(tools, tool.fallback));
}

function eventsWithout(events: RunEvent[], hides: (tool: string | undefined) => boolean): RunEvent[] {
  // By the id of a call or a wait.
  const tools = new Map<string, string | undefined>();
  const shown = (id: string, result: CallResult): CallResult =>
    hides(tools.get(id)) ? { outcome: result.outcome, content: NOT_SHOWN } : result;
  const isChild = events.some((event) => event.type === 'task.accepted' && event.task.parent);
  return events.map((event) => {
    if (event.type === 'tool.started') tools.set(event.callId, event.tool);
    if (event.type === 'wait.opened') tools.set(event.wait.id, event.wait.tool);
    if (event.type === 'model.answered') for (const { id, name } of event.calls ?? []) tools.set(id, name);
    if (isChild && (event.type === 'model.answered' || event.type === 'model.interrupted'))
      return { ...event, text: '' };
    if (event.type === 'tool.finished') return { ...event, result: shown(event.callId, event.result) };
    if (event.type !== 'wait.closed' || !event.verdict.result) return event;
    return { ...event, verdict: { ...event.verdict, result: shown(event.waitId, event.verdict.result) } };
  });
}

export function withShownResults(deployment: Deployment, base: Harness, user: User): Harness {
  if (seesAllResults(deployment, user)) return base;
  const hides = (tool: string | undefined): boolean => !isShown(deployment.tools, tool);
  const mayCallAny = isGranted(deployment.roles, user, CALL_ANY_TOOL);
  const hidesDirect = (tool: string): boolean => !mayCallAny && hides(tool);

  /** These two kinds quote the tool's error. */
  function waitWithout(wait: Wait): Wait {
    const quotes = wait.kind === 'escalation' || wait.kind === 'unknown-outcome';
    if (!quotes || wait.tool === undefined || !hides(wait.tool) || isGranted(deployment.roles, user, DECIDE))
      return wait;
    const problem =
      wait.kind === 'escalation' ? `${wait.tool} has failed.` : `It is not known whether ${wait.tool} took effect.`;
    return { ...wait, message: problem };
  }

  function runWithout(run: Run): Run {
    const { workflow, input, output, error, progress } = run;
    const isDirect = workflow === DIRECT_CALL.name;
    const isHidden = isDirect ? hidesDirect((input as { tool: string }).tool) : run.parentRunId !== undefined;
    return {
      ...run,
      waits: run.waits.map(waitWithout),
      // Tools keep there what they have read.
      ...(progress && { progress: { ...progress, variables: {} } }),
      ...(error && (isHidden || error.code === 'step_failed') && { error: { ...error, message: FAILED } }),
      ...(isHidden && {
        input: isDirect ? input : NOT_SHOWN,
        text: '',
        output: output === undefined ? undefined : NOT_SHOWN,
      }),
    };
  }

  function liveWithout(event: LiveEvent): LiveEvent {
    if (event.type === 'wait.opened') return { ...event, wait: waitWithout(event.wait) };
    if (event.type === 'run.finished') return { ...event, run: runWithout(event.run) };
    return event.type === 'tool.finished' && hides(event.tool) ? { ...event, result: NOT_SHOWN } : event;
  }

  async function call(...[name, ...rest]: Parameters<Harness['tools']['call']>): Promise<unknown> {
    if (!hidesDirect(name)) return base.tools.call(name, ...rest);
    await base.tools.call(name, ...rest).catch((error: unknown) => {
      if (!(error instanceof LongreinError) || !Object.hasOwn(QUOTING, error.code)) throw error;
      const [goesOn = ''] = /, and goes on as run \w+/.exec(error.problem) ?? [];
      throw new LongreinError(error.code, `The call of ${name} ${QUOTING[error.code]}${goesOn}.`, error.hint);
    });
    return NOT_SHOWN;
  }

  return {
    ...base,
    ...viewThrough<never>(base as never, user, {
      run: runWithout,
      live: liveWithout,
      events: (events) => eventsWithout(events, hides),
    }),
    sessions: {
      ...base.sessions,
      async *events(session, options) {
        if (!isDelegated(session)) yield* base.sessions.events(session, options);
      },
      async messages(session, options) {
        if (isDelegated(session)) return [];
        return (await base.sessions.messages(session, options)).map((message) =>
          message.role === 'tool' && hides(message.name)
            ? { ...message, content: NOT_SHOWN, files: undefined }
            : message,
        );
      },
    },
    waits: { ...base.waits, list: async (filter) => (await base.waits.list(filter)).map(waitWithout) },
    tools: { ...base.tools, call },
  } as Harness;
}
