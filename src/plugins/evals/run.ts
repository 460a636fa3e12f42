// Runs cases as dry runs: the model is real, and no write is.
import { distance } from 'fastest-levenshtein';
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { objectSource } from '../../base/config/source.ts';
import { LongreinError, messageOf } from '../../base/errors.ts';
import { digestText, jsonOrText, toJson } from '../../base/json.ts';
import { squeeze, suggest } from '../../base/spelling.ts';
import { orderFor } from '../../kernel/api/tasks.ts';
import type { Deployment } from '../../kernel/deployment.ts';
import { randomHex } from '../../kernel/runtime/addresses.ts';
import { DRY_RUN_SESSION } from '../../kernel/runtime/dry-runs.ts';
import type { Run } from '../../kernel/runtime/run.ts';
import { identityOf } from '../../kernel/runtime/views.ts';
import { askModels, type Route } from '../../models/gateway.ts';
import { casesSchema, type CheckedCase, type EvalCase, type MadeCall } from './cases.ts';
import { findFaults, judgeInstructions, readGrade } from './checks.ts';
import type { DryRunTask } from './dry-run-task.ts';
import type { EvalsHost } from './host.ts';
import { readRecording } from './recording.ts';
import { type EvalReport, reportOf, type Trial } from './report.ts';

export type EvalOptions = {
  name?: string;
  /** Trials of each case. 1 by default. */
  repeats?: number;
  /** 4 by default. */
  concurrency?: number;
  /** The model that judges. By default the cheap tier, else the first model. */
  judge?: string;
  /** Trials from an interrupted eval, which are not run again. */
  done?: readonly Trial[];
  onTrial?(trial: Trial): void;
};

const PASSING_SCORE = 0.5;

function taskOf({ agent, workflow, input, user }: CheckedCase) {
  return { agent, workflow, input, ...(user && { user }), session: DRY_RUN_SESSION + randomHex(12) };
}

/** A misspelt name would pass `notCalls` whatever happens. Any other may be of a tool that Longrein adds. */
function checkToolNames(
  { tools }: Deployment,
  { name, workflow, results = {}, expect = {} }: CheckedCase,
  index: number,
) {
  const asked = (expect.calls ?? []).map((call) => (typeof call === 'string' ? call : call.tool));
  for (const tool of workflow ? [] : [...asked, ...(expect.notCalls ?? []), ...Object.keys(results)]) {
    const typed = squeeze(tool.normalize('NFKC'));
    const meant = !tools.get(tool) && tools.all.find((each) => distance(typed, squeeze(each.name)) <= 1);
    const problem = `The case "${name ?? index + 1}" names "${tool}", which is no tool.`;
    if (meant) throw new LongreinError('invalid_task', problem, `Did you mean "${meant.name}"?`);
  }
}

async function dryRunCase(host: EvalsHost, given: CheckedCase) {
  const { runtime, harness, deployment } = host;
  const order = orderFor(taskOf(given), deployment, runtime, []);
  const { session, user, runId } = order.task;
  const task: DryRunTask = order.task;
  task.rehearsal = { results: given.results };
  if (given.messages) await harness().sessions.import({ session, user, messages: given.messages });
  await runtime.intake.execute(order);
  const row = await runtime.records.findRun(runId);
  const calls = [...(row ? (await readRecording(host, row)).calls.values() : [])].map(({ state }): MadeCall => ({
    tool: state.tool,
    args: state.input ?? jsonOrText(state.arguments),
    ran: state.attempts > 0,
  }));
  return { run: await harness().runs.get(runId), calls };
}

async function grade(host: EvalsHost, routes: readonly Route[], criterion: string, run: Run, calls: MadeCall[]) {
  const mask = (text: string): string => host.masker?.forPeople(text) ?? text;
  const { clock, closing } = host.runtime.services;
  const messages = [{ role: 'user' as const, content: mask(toJson({ input: run.input, calls, answer: run.text })) }];
  const { text, model } = await askModels(
    routes,
    { instructions: judgeInstructions(criterion), messages, tools: [], settings: {} },
    {
      signal: closing,
      user: 'eval',
      mask,
      onDelta() {},
      onDecision() {},
      onFailure() {},
      onRateLimit: async (_, delayMs) => delayMs,
    },
    clock,
  );
  return { ...readGrade(text), model, label: 'model-labelled' as const };
}

function judgesOf({ deployment: { routes }, cheapRoutes }: EvalsHost, name: string | undefined): readonly Route[] {
  if (name === undefined) return cheapRoutes ?? [...routes.values()].slice(0, 1);
  const route = routes.get(name);
  if (route) return [route];
  throw new LongreinError('invalid_task', `There is no model "${name}" to judge.`, suggest(name, routes.keys()));
}

async function runTrial(host: EvalsHost, given: CheckedCase, key: string, judges: readonly Route[]): Promise<Trial> {
  const { expect = {} } = given;
  const startedAtMs = host.journal.clock.nowMs();
  const { run, calls } = await dryRunCase(host, given);
  const tookMs = host.journal.clock.nowMs() - startedAtMs;
  const faults = await findFaults(expect, run, calls);
  const judged = expect.judge
    ? await grade(host, judges, expect.judge, run, calls).catch(
        (error: unknown) => void faults.push(`The judge failed: ${messageOf(error)}`),
      )
    : undefined;
  if (judged && judged.score < PASSING_SCORE)
    faults.push(`The judge gave ${judged.score} (model-labelled): ${judged.reason}`);
  const shown = { faults, text: run.text, judged };
  return {
    key,
    passed: faults.length === 0,
    steps: run.steps,
    cost: run.usage.cost,
    tookMs,
    ...(host.masker?.forPeople(shown) ?? shown),
  };
}

export async function runEval(
  host: EvalsHost,
  given: readonly EvalCase[],
  options: EvalOptions = {},
): Promise<EvalReport> {
  const cases = check(casesSchema, given, objectSource('cases'), 'invalid_task');
  if (cases.length === 0) throw new LongreinError('invalid_task', 'There are no cases.', 'Pass at least one.');
  const repeats = check(field.count, options.repeats ?? 1, objectSource('repeats'), 'invalid_task');
  const concurrency = check(field.count, options.concurrency ?? 4, objectSource('concurrency'), 'invalid_task');
  const judges = judgesOf(host, options.judge);
  // A wrong case is refused before any has cost money.
  for (const [index, each] of cases.entries()) {
    orderFor(taskOf(each), host.deployment, host.runtime, []);
    checkToolNames(host.deployment, each, index);
  }

  const keysOf = cases.map((each, index) => {
    const digest = digestText(toJson(each) + String(each.expect?.check));
    return Array.from({ length: repeats }, (_, repeat) => `${index}/${digest}/${repeat}`);
  });
  const trials = new Map(options.done?.map((trial) => [trial.key, trial]));
  const open = cases.flatMap((each, index) =>
    keysOf[index]!.filter((key) => !trials.has(key)).map((key) => ({ each, key })),
  );
  const queue = open.values();
  async function work(): Promise<void> {
    for (const { each, key } of queue) {
      const trial = await runTrial(host, each, key, judges);
      trials.set(key, trial);
      options.onTrial?.(trial);
    }
  }
  await Promise.all(Array.from({ length: Math.min(concurrency, open.length) }, work));
  const results = cases.map(({ name, user, from }, index) => ({
    name: name ?? `case ${index + 1}`,
    ...(user && { user: identityOf(user) }),
    ...(from && { from }),
    trials: keysOf[index]!.map((key) => trials.get(key)!),
  }));
  return reportOf(options.name ?? 'eval', results, repeats, host.journal.clock.nowMs());
}
