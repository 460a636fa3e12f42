// An eval's results: their figures, their place in the store, and their JUnit form.
import type { Host } from '../features/feature.ts';
import { randomHex } from '../runtime/addresses.ts';
import { isoTime } from '../runtime/views.ts';
import { allOf, matches, sql } from '../stores/sql.ts';
import { allPass, interval, mean, sum } from './statistics.ts';

export type Trial = {
  /** The same for the same case and repeat. */
  key: string;
  passed: boolean;
  faults: string[];
  text: string;
  steps: number;
  cost?: number;
  tookMs: number;
  judged?: { score: number; reason: string; model: string; label: 'model-labelled' };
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
  cases: { name: string; trials: Trial[] }[];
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

const keyOf = ({ journal: { keyring } }: Host) => keyring.keyOfOwner(keyring.pseudonym('evals'));

export async function saveReport(host: Host, report: EvalReport): Promise<void> {
  const payload = (await keyOf(host)).seal(`eval/${report.id}`, JSON.stringify(report));
  await host.database.query(sql`
    INSERT INTO longrein_evals (id, created_at, payload) VALUES (${[report.id, Date.parse(report.createdAt), payload]})
    ON CONFLICT (id) DO NOTHING`);
}

export async function readReports(host: Host, id?: string): Promise<EvalReport[]> {
  const rows = await host.database.query<{ id: string; payload: Uint8Array }>(
    sql`SELECT id, payload FROM longrein_evals WHERE ${allOf(matches(sql`id`, id))} ORDER BY created_at DESC LIMIT 50`,
  );
  const key = await keyOf(host);
  return rows.map((row) => key.unsealJson<EvalReport>(`eval/${row.id}`, row.payload));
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
