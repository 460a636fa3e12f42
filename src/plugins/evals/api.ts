// The harness's members for replay, forks, feedback, evals and tuning, and who may use them.
import { LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import { isGranted } from '../../base/permissions.ts';
import { recordingRefusal } from '../../kernel/api/refusals.ts';
import { READ_RUNS } from '../../kernel/api/scoped.ts';
import { checkName } from '../../kernel/api/tasks.ts';
import type { StoredRun } from '../../kernel/journal/store.ts';
import { runNotFound } from '../../kernel/runtime/records.ts';
import type { Run } from '../../kernel/runtime/run.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import { compareArms, type Comparison } from './canary.ts';
import { caseFrom, type EvalCase } from './cases.ts';
import { type Feedback, giveFeedback, listFeedback } from './feedback.ts';
import { fork, type ForkOptions } from './fork.ts';
import type { EvalsHost } from './host.ts';
import { readRecording, stateAt, type StepState } from './recording.ts';
import { type Replay, replay } from './replay.ts';
import type { EvalReport } from './report.ts';
import { type EvalOptions, runEval } from './run.ts';
import { readFigures, readReport, readTenantsPart, REPORTS_IN_A_PAGE, saveReport } from './saved-reports.ts';
import { tune, type Tuning } from './tune.ts';

export interface EvalsMembers {
  /** Runs a recorded run again under this config, with no model call and no effect. */
  replay(runId: string): Promise<Replay>;
  /** Goes on from a step in a new session. Writes do not run unless `writes` is set. */
  fork(runId: string, options?: ForkOptions): Promise<Run>;
  /** What the run held when it asked the model for this step, counted from 1. */
  stateAt(runId: string, step: number): Promise<StepState>;
  /** Proposes limits, timeouts, caches and models from the latest runs. It changes nothing. */
  tune(options?: { runs?: number }): Promise<Tuning>;
  /** A prompt's canary beside its stable version. */
  compare(prompt: string): Promise<Comparison>;
  readonly feedback: {
    /** `score` is from 0 (bad) to 1 (good). A later one replaces the same person's earlier one. */
    give(runId: string, feedback: { score: number; comment?: string }): Promise<Feedback>;
    list(runId: string): Promise<Feedback[]>;
  };
  readonly evals: {
    run(cases: readonly EvalCase[], options?: EvalOptions): Promise<EvalReport>;
    /** A case that expects what the run did, with sensitive values masked. */
    caseFrom(runId: string): Promise<EvalCase>;
    save(report: EvalReport): Promise<void>;
    /** 50 reports, newest first. `before` is the `id` of the last one of the page before. */
    list(options?: { before?: string }): Promise<Omit<EvalReport, 'cases'>[]>;
    get(id: string): Promise<EvalReport>;
  };
}

const [READ, RUN] = ['evals:read', 'evals:run'];

export function evalsApi(host: EvalsHost, viewer: User | undefined): EvalsMembers {
  const { runtime, deployment } = host;
  const { addresses, records, services } = runtime;
  const may = (permission: string): boolean => !viewer || isGranted(deployment.roles, viewer, permission);
  const tenant = viewer && addresses.tenant(viewer.tenant);

  function demand(...permissions: string[]): void {
    const missing = permissions.find((permission) => !may(permission));
    const hint = `Give one of their roles the permission "${missing}".`;
    if (missing) throw new LongreinError('forbidden', `The user "${viewer?.id}" may not do this.`, hint);
  }

  function operatorOnly(what: string): void {
    if (viewer) throw new LongreinError('forbidden', `${what} is not for users.`, 'Call it on the harness itself.');
  }

  const read = (id: string): Promise<EvalReport | undefined> =>
    viewer?.tenant === undefined ? readReport(host, id) : readTenantsPart(host, id, viewer.tenant);

  const act = <T>(action: string, object: unknown, work: () => Promise<T>): Promise<T> =>
    runtime.operate(() => (viewer ? recordingRefusal(services, viewer, action, object, work) : work()));

  const onRun = <T>(action: string, id: string, permissions: string[], work: (row: StoredRun) => Promise<T>) =>
    act(action, id, async () => {
      demand(...permissions);
      const owner = viewer && !may(READ_RUNS) ? addresses.owner(viewer) : undefined;
      const row = await records.findRun(checkName(id, 'runId'), { tenant, owner });
      if (!row) throw runNotFound(id);
      return work(row);
    });

  return {
    replay: (id) =>
      onRun('run.replay', id, [READ_RUNS, RUN], async (row) => replay(host, await readRecording(host, row))),
    fork: (id, options = {}) =>
      onRun('run.fork', id, [READ_RUNS, RUN], async (row) => {
        if (options.writes) operatorOnly('A fork with real writes');
        const recording = await readRecording(host, row);
        const entry = { who: viewer ?? ('operator' as const), action: 'run.fork', object: id, verdict: 'done' };
        const forked = await fork(host, recording, options, () => recordAudit(services, entry, recording.task.user));
        return (viewer ? host.harness().as(viewer) : host.harness()).runs.get(forked);
      }),
    stateAt: (id, step) =>
      onRun('run.read', id, [READ_RUNS, READ], async (row) => stateAt(host, await readRecording(host, row), step)),
    tune: (options = {}) => act('evals.tune', 'runs', () => (operatorOnly('`tune`'), tune(host, options.runs))),
    compare: (prompt) => act('prompt.compare', prompt, () => (demand(READ), compareArms(host, prompt, tenant))),
    feedback: {
      give: (id, given) => onRun('run.feedback', id, [], (row) => giveFeedback(host, row, viewer, given)),
      list: (id) => onRun('run.read', id, [], (row) => listFeedback(host, row, may(READ_RUNS) ? undefined : viewer)),
    },
    evals: {
      run: (cases, options) =>
        act('evals.run', 'cases', () => (operatorOnly('An eval'), runEval(host, cases, options))),
      caseFrom: (id) =>
        onRun('run.read', id, [READ_RUNS, READ], async (row) => caseFrom(host, await readRecording(host, row))),
      save: (report) => act('evals.save', report.id, () => (operatorOnly('Saving a report'), saveReport(host, report))),
      list: ({ before } = {}) =>
        act('evals.read', 'reports', async () => {
          demand(READ);
          const reports: EvalReport[] = [];
          // A tenant may have no part in a whole page of them.
          for (let after = before; reports.length < REPORTS_IN_A_PAGE;) {
            const page = await readFigures(host, { before: after });
            const own = viewer?.tenant === undefined ? page : await Promise.all(page.map(({ id }) => read(id)));
            reports.push(...own.filter((report) => report !== undefined));
            if (page.length < REPORTS_IN_A_PAGE) break;
            after = page.at(-1)!.id;
          }
          return reports.slice(0, REPORTS_IN_A_PAGE).map(({ cases: _cases, ...summary }) => summary);
        }),
      get: (id) =>
        act('evals.read', id, async () => {
          demand(READ);
          const report = await read(checkName(id, 'id'));
          if (report) return report;
          throw new LongreinError('eval_not_found', `There is no report ${id}.`, 'See `harness.evals.list()`.');
        }),
    },
  };
}
