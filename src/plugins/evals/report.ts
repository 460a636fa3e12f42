// An eval's results: their figures and their JUnit form.
import type { User } from '../../base/identity.ts';
import { randomHex } from '../../kernel/runtime/addresses.ts';
import { isoTime } from '../../kernel/runtime/views.ts';
import type { MadeCall } from './cases.ts';
import { allPass, interval, mean, sum } from './statistics.ts';

export type Trial = {
  /** The same for the same case and repeat. */
  key: string;
  passed: boolean;
  faults: string[];
  text: string;
  calls?: MadeCall[];
  steps: number;
  cost?: number;
  tookMs: number;
  judged?: { score: number; reason: string; model: string; label: 'model-labelled' };
};

export type CaseResult = {
  name: string;
  /** What was sent in each of its turns, masked. */
  inputs?: unknown[];
  /** Whom it ran as, and the run that it was made from. A saved case is erased with either. */
  user?: Pick<User, 'id' | 'tenant'>;
  from?: string;
  /** Only its figures are left. */
  erased?: true;
  trials: Trial[];
};

export type EvalReport = {
  id: string;
  name: string;
  createdAt: string;
  repeats: number;
  /** The share of trials that passed. */
  passRate: number;
  /** 95%, by the number of cases: repeats of one case are not independent. */
  interval: [number, number];
  /** pass^k for k from 1: the chance that k trials of a case all pass. */
  passK: number[];
  cost?: number;
  cases: CaseResult[];
};

export const passesOf = (trials: readonly Trial[]): number => trials.filter((trial) => trial.passed).length;

export function reportOf(name: string, cases: EvalReport['cases'], repeats: number, nowMs: number): EvalReport {
  const passK = Array.from(
    { length: repeats },
    (_, k) => mean(cases.map(({ trials }) => allPass(passesOf(trials), repeats, k + 1))) ?? 0,
  );
  const [passRate = 0] = passK;
  const costs = cases.flatMap(({ trials }) => trials.flatMap((trial) => trial.cost ?? []));
  const cost = costs.length > 0 ? sum(costs) : undefined;
  return {
    id: `eval_${randomHex(12)}`,
    name,
    createdAt: isoTime(nowMs),
    repeats,
    passRate,
    interval: interval(passRate, cases.length),
    passK,
    cost,
    cases,
  };
}

// XML has no way to write most control characters.
const escapeXml = (text: string): string =>
  text
    .toWellFormed()
    .replaceAll(/[^\P{Cc}\t\n]|[\ufffe\uffff]/gu, ' ')
    .replaceAll(/[<>&"]/g, (sign) => `&#${sign.charCodeAt(0)};`);

export function toJUnit(reports: readonly EvalReport[]): string {
  const suites = reports.flatMap(({ name: suite, cases }) => {
    const failures = cases.filter(({ trials }) => passesOf(trials) < trials.length).length;
    const tests = cases.map(({ name, trials }) => {
      const faults = [...new Set(trials.flatMap((trial) => trial.faults))].join('\n');
      const failure =
        faults && `<failure message="${passesOf(trials)} of ${trials.length} passed">${escapeXml(faults)}</failure>`;
      const seconds = sum(trials.map((trial) => trial.tookMs)) / 1000;
      return `    <testcase classname="${escapeXml(suite)}" name="${escapeXml(name)}" time="${seconds}">${failure}</testcase>`;
    });
    return [
      `  <testsuite name="${escapeXml(suite)}" tests="${cases.length}" failures="${failures}">`,
      ...tests,
      '  </testsuite>',
    ];
  });
  return ['<?xml version="1.0" encoding="UTF-8"?>', '<testsuites>', ...suites, '</testsuites>', ''].join('\n');
}
