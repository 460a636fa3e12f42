// Steps that go on outside the process: a sleep, a signal, a question to a person, and a child.
import * as z from 'zod';
import { messageOf, ToolError } from '../../base/errors.ts';
import type { RetryPolicy } from '../../base/resilience/retry.ts';
import { suggest } from '../../base/spelling.ts';
import type { Duration } from '../../base/units.ts';
import { approvalPolicy, policyOf } from '../../tools/config/approval.ts';
import { Parked, type Parking } from '../../tools/outcomes.ts';
import type { Tool } from '../../tools/tool.ts';
import type { Agent } from '../agents/agent.ts';
import { delegating, mayHaveWritten, runChild } from '../agents/child.ts';
import type { Child } from '../runtime/events.ts';
import type { RunScope } from '../runtime/scope.ts';
import { durationOf, misuse, applyOptions, type Step, stepTool, storable } from './step.ts';
import type { AskOptions, Deployed, ReceiveOptions, Recovery, Workflow } from './workflow.ts';

const LATEST_TIME_MS = Date.UTC(9999, 0);

/** The time is fixed when the step is proposed, so that neither a crash nor a resume starts it again. */
function parkedStep(
  key: string,
  what: string,
  until: () => number | undefined,
  parking: Parking,
  retry: RetryPolicy,
): Step {
  const tool = stepTool(key, 'read', retry, (args) => new Parked({ ...parking, ...(args as { untilMs?: number }) }));
  const propose: Step['propose'] = () => {
    const untilMs = until();
    if (untilMs !== undefined && !(untilMs < LATEST_TIME_MS))
      throw misuse(key, 'waits for a time that is not valid', 'Give a duration, or a `Date` before the year 9999.');
    return { effect: 'read', arguments: JSON.stringify({ untilMs }) };
  };
  return { what, propose, toolFor: () => tool };
}

export function sleepStep({ services }: RunScope, key: string, duration: Duration | Date, retry: RetryPolicy): Step {
  function until(): number {
    if (duration instanceof Date) return duration.getTime();
    // As in `deadline - now`, when the deadline has passed.
    const isOver = typeof duration === 'number' && duration < 0;
    return services.clock.nowMs() + (isOver ? 0 : durationOf(key, 'length', duration));
  }
  return parkedStep(key, 'a sleep', until, { kind: 'timer', message: `Step "${key}" sleeps.` }, retry);
}

export function askStep(scope: RunScope, key: string, message: string, options: AskOptions, retry: RetryPolicy): Step {
  const { expires } = options;
  const written = z.object(approvalPolicy).safeParse(options);
  if (!written.success) {
    const [issue] = written.error.issues;
    throw misuse(key, `has a wrong \`${issue?.path.join('.')}\``, `${issue?.message}`);
  }
  const policy = policyOf(written.data);
  if (policy.confirm && (policy.by ?? policy.count) !== undefined)
    throw misuse(key, 'asks both its user and staff', 'Ask two questions: one with `confirm`, and one without.');
  if (typeof message !== 'string' || message === '')
    throw misuse(key, 'has no question', "Write flow.ask('check', 'May this be paid?').");
  const until = () =>
    expires === undefined ? undefined : scope.services.clock.nowMs() + durationOf(key, 'time limit', expires);
  return parkedStep(key, 'a question', until, { kind: 'review', message: message.toWellFormed(), policy }, retry);
}

export function receiveStep(
  scope: RunScope,
  key: string,
  signal: string,
  { within }: ReceiveOptions,
  retry: RetryPolicy,
): Step {
  if (typeof signal !== 'string' || signal === '')
    throw misuse(key, 'names no signal', "Write flow.receive('payment', 'paid').");
  const until = () =>
    within === undefined ? undefined : scope.services.clock.nowMs() + durationOf(key, 'time limit', within);
  const message = `Step "${key}" waits for the signal "${signal}".`;
  return parkedStep(key, `the signal ${signal}`, until, { kind: 'timer', message, signal }, retry);
}

export function childStep(
  scope: RunScope,
  key: string,
  spec: ({ agent: string } | { workflow: string }) & { input?: unknown } & Recovery,
  { agents, workflows, retry }: Deployed,
): Step {
  const [kind, name, known] = 'agent' in spec ? ['agent', spec.agent, agents] : ['workflow', spec.workflow, workflows];
  const [target, input] = [known.get(name), storable(key, spec.input)];
  const one = kind === 'agent' ? 'an agent' : 'a workflow';
  const withOptions = applyOptions(key, spec);

  function toolFor(found: Agent | Workflow): Tool {
    let child: Child | undefined;
    const inner = withOptions(
      delegating(
        stepTool(key, 'read', retry, (_, call) => {
          const running = runChild(scope, call, found, input);
          child = scope.run.children.get(call.callId);
          return running;
        }),
      ),
    );
    const tool: Tool = {
      ...inner,
      async execute(args, call) {
        try {
          return await inner.execute(args, call);
        } catch (error) {
          if (!(error instanceof ToolError && (await mayHaveWritten(scope, child)))) throw error;
          // Another try or a fallback would start afresh, and might write the same again.
          tool.escalates = true;
          throw new ToolError(`${messageOf(error)} It may have made changes: see run ${child?.runId}.`);
        }
      },
    };
    return tool;
  }

  return {
    what: `the ${kind} ${name}`,
    propose() {
      if (!target) throw misuse(key, `runs "${name}", which is not ${one}`, suggest(`${name}`, known.keys()));
      if (kind === 'agent' && (input ?? '') === '')
        throw misuse(key, 'gives its agent no input', 'Say what it is to do.');
      return { effect: 'read' };
    },
    toolFor: () => (target ? toolFor(target) : { outcome: 'invalid', content: `${name} is no longer ${one}.` }),
  };
}
