// Runs cases as dry runs: the model is real, and no write is.
import { distance } from 'fastest-levenshtein';
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { objectSource } from '../../base/config/source.ts';
import { LongreinError, messageOf } from '../../base/errors.ts';
import { digestText, toJson } from '../../base/json.ts';
import { squeeze, suggest } from '../../base/spelling.ts';
import { orderFor } from '../../kernel/api/tasks.ts';
import type { Deployment } from '../../kernel/deployment.ts';
import { identityOf } from '../../kernel/runtime/views.ts';
import { askModels, type Route } from '../../models/gateway.ts';
import { casesSchema, type CheckedCase, type EvalCase } from './cases.ts';
import { findFaults, judgeInstructions, readGrade } from './checks.ts';
import { playCase, taskOf, turnsOf } from './conversation.ts';
import type { EvalsHost } from './host.ts';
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

async function grade(
  host: EvalsHost,
  routes: readonly Route[],
  criterion: string,
  { run, calls, earlier }: Awaited<ReturnType<typeof playCase>>,
) {
  const mask = (text: string): string => host.masker?.forPeople(text) ?? text;
  const { clock, closing } = host.runtime.services;
  const messages = [
    {
      role: 'user' as const,
      content: mask(toJson({ ...(earlier.length > 0 && { earlier }), input: run.input, calls, answer: run.text })),
    },
  ];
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
  const played = await playCase(host, given);
  const { run, calls } = played;
  const tookMs = host.journal.clock.nowMs() - startedAtMs;
  const faults = [...played.faults, ...(await findFaults(expect, run, calls))];
  const judged = expect.judge
    ? await grade(host, judges, expect.judge, played).catch(
        (error: unknown) => void faults.push(`The judge failed: ${messageOf(error)}`),
      )
    : undefined;
  if (judged && judged.score < PASSING_SCORE)
    faults.push(`The judge gave ${judged.score} (model-labelled): ${judged.reason}`);
  const shown = { faults, text: run.text, calls, judged };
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
    for (const turn of turnsOf(each)) {
      if ('input' in turn) orderFor({ ...taskOf(each), input: turn.input }, host.deployment, host.runtime, []);
      if (turn.expect) checkToolNames(host.deployment, { ...each, expect: turn.expect }, index);
    }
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
  const inputsOf = (each: CheckedCase): unknown[] => {
    const inputs = turnsOf(each).flatMap((turn) => ('input' in turn ? [turn.input] : []));
    return host.masker?.forPeople(inputs) ?? inputs;
  };
  const results = cases.map(({ name, user, from }, index) => ({
    name: name ?? `case ${index + 1}`,
    inputs: inputsOf(cases[index]!),
    ...(user && { user: identityOf(user) }),
    ...(from && { from }),
    trials: keysOf[index]!.map((key) => trials.get(key)!),
  }));
  return reportOf(options.name ?? 'eval', results, repeats, host.journal.clock.nowMs());
}
