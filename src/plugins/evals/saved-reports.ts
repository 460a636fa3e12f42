// Reports in the store. The figures belong to nobody. What a case said is sealed for its users, and goes with them.
import { codeOf } from '../../base/errors.ts';
import { type User, userOf } from '../../base/identity.ts';
import { allOf, matches, type Sql, sql } from '../../kernel/stores/sql.ts';
import type { EvalsHost } from './host.ts';
import { type CaseResult, type EvalReport, reportOf } from './report.ts';

const keyOfFigures = ({ journal: { keyring } }: EvalsHost) => keyring.keyOfOwner(keyring.pseudonym('evals'));

const figuresOf = ({ trials }: CaseResult, index: number): CaseResult => ({
  name: `case ${index + 1}`,
  erased: true,
  trials: trials.map(({ key, passed, steps, cost, tookMs }) => ({
    key,
    passed,
    steps,
    cost,
    tookMs,
    faults: [],
    text: '',
  })),
});

/** A case that was made from a run has two users: that run's, and the one whom it ran as. Either key makes it unreadable. */
async function sealCase({ runtime, journal }: EvalsHost, report: string, result: CaseResult, position: number) {
  const source = result.from === undefined ? undefined : await runtime.records.findRun(result.from);
  const ranAs = runtime.addresses.owner(userOf(result));
  const owners = [...new Set([source?.owner ?? ranAs, ranAs])];
  const keys = await Promise.all(owners.map((owner) => journal.keyring.keyOfOwner(owner)));
  const place = `eval/${report}/${position}`;
  const payload = keys.reduce<Uint8Array>((so, key) => key.seal(place, so), Buffer.from(JSON.stringify(result)));
  const row = [report, position, owners[0]!, source?.session ?? null, keys.map(({ id }) => id).join(), payload];
  return sql`
    INSERT INTO longrein_eval_cases (report, position, owner, session, key_ids, payload) VALUES (${row})
    ON CONFLICT DO NOTHING`;
}

export async function saveReport(host: EvalsHost, report: EvalReport): Promise<void> {
  const figures = { ...report, cases: report.cases.map(figuresOf) };
  const payload = (await keyOfFigures(host)).seal(`eval/${report.id}`, JSON.stringify(figures));
  const cases = await Promise.all(report.cases.map((result, position) => sealCase(host, report.id, result, position)));
  await host.database.transaction([
    sql`INSERT INTO longrein_evals (id, created_at, payload) VALUES (${[report.id, Date.parse(report.createdAt), payload]})
        ON CONFLICT (id) DO NOTHING`,
    ...cases,
  ]);
}

export const REPORTS_IN_A_PAGE = 50;

/** One report's, or a page of them, newest first. */
export async function readFigures(
  host: EvalsHost,
  { id, before }: { id?: string; before?: string },
): Promise<EvalReport[]> {
  const older =
    before !== undefined && sql`(created_at, id) < (SELECT created_at, id FROM longrein_evals WHERE id = ${before})`;
  const rows = await host.database.query<{ id: string; payload: Uint8Array }>(sql`
    SELECT id, payload FROM longrein_evals WHERE ${allOf(matches(sql`id`, id), older)}
    ORDER BY created_at DESC, id DESC LIMIT ${REPORTS_IN_A_PAGE}`);
  const key = await keyOfFigures(host);
  return rows.map((row) => key.unsealJson<EvalReport>(`eval/${row.id}`, row.payload));
}

/** The saved cases that fit, without those of a user who has been erased. */
async function readCases({ database, journal }: EvalsHost, where: Sql) {
  const rows = await database.query<{ report: string; position: number; key_ids: string; payload: Uint8Array }>(
    sql`SELECT report, position, key_ids, payload FROM longrein_eval_cases WHERE ${where} ORDER BY report, position`,
  );
  const cases: { report: string; position: number; result: CaseResult }[] = [];
  for (const { report, position, key_ids: ids, payload } of rows) {
    try {
      const keys = await Promise.all(ids.split(',').map((each) => journal.keyring.keyById(each)));
      const plain = keys.reduceRight<Buffer>(
        (so, key) => key.unseal(`eval/${report}/${position}`, so),
        Buffer.from(payload),
      );
      cases.push({ report, position, result: JSON.parse(plain.toString()) });
    } catch (error) {
      if (codeOf(error) !== 'user_erased') throw error;
    }
  }
  return cases;
}

export async function readReport(host: EvalsHost, id: string): Promise<EvalReport | undefined> {
  const [report] = await readFigures(host, { id });
  if (!report) return undefined;
  for (const { position, result } of await readCases(host, sql`report = ${id}`)) report.cases[position] = result;
  return report;
}

/** The cases that were made from this user's runs, and those without a run that ran as this user. */
export async function casesOf(host: EvalsHost, user: User) {
  const cases = await readCases(host, sql`owner = ${host.runtime.addresses.owner(user)}`);
  return cases.map(({ report, result }) => ({ report, ...result }));
}

/** The cases that ran as this tenant's users, with figures of their own. Nothing if there are none. */
export async function readTenantsPart(host: EvalsHost, id: string, tenant: string): Promise<EvalReport | undefined> {
  const report = await readReport(host, id);
  const cases = report?.cases.filter(({ user }) => user?.tenant === tenant) ?? [];
  if (!report || cases.length === 0) return undefined;
  return { ...reportOf(report.name, cases, report.repeats, Date.parse(report.createdAt)), id };
}
