import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { messageOf } from '../../base/errors.ts';
import { definePlugin, type Host } from '../../kernel/plugin/plugin.ts';
import { isDryRun } from '../../kernel/runtime/dry-runs.ts';
import type { Middleware } from '../../kernel/runtime/scope.ts';
import { markDryRun } from '../../kernel/stores/counts.ts';
import { sql } from '../../kernel/stores/sql.ts';
import type { EvalsMembers } from './api.ts';
import { casesInPlay, dryRunOf, type DryRunTask } from './dry-run-task.ts';
import { hideDryRuns } from './hidden.ts';
import type { Needs } from './host.ts';
import { tables } from './tables.ts';

const CANARY_CHECK_EVERY_MS = 60_000;

export const evalsPlugin = definePlugin({
  name: 'evals',
  routes: async () => (await import('./routes.ts')).evalRoutes,
  tables,
  config: {
    /** With `rollback`, a worker withdraws a canary that is clearly worse than the stable version. */
    canaries: z
      .strictObject({
        /** Off by default. */
        rollback: field.flag.optional(),
      })
      .optional(),
  },
  commands: () => import('./commands/index.ts'),
  configure: ({ config }, needs: Needs) => ({
    provides: {
      anyAgentRemembers: needs.anyAgentRemembers,
      sentRequest: async (host: Host, runId: string, number: number) =>
        (await import('./request.ts')).sentRequest({ ...host, ...needs }, runId, number),
    },
    start(base) {
      const host = { ...base, ...needs };
      const middleware: Middleware = {
        observe({ id, state: { run } }, { type }) {
          if (type !== 'run.started' || !run || !isDryRun(run.task)) return;
          const { runId, user, createdAtMs } = run.task;
          markDryRun(host.database, runId, host.runtime.addresses.owner(user), id, createdAtMs).catch(
            (error: unknown) =>
              host.runtime.services.log({ level: 'warn', code: 'dry_run_counted', message: messageOf(error), runId }),
          );
        },
        plan({ run }, draft) {
          const { instructions } = dryRunOf(run.task) ?? {};
          return instructions === undefined ? draft : { ...draft, instructions, replacesPrompt: true };
        },
        ask(scope, question, next) {
          const dryRun = question.purpose === 'step' && dryRunOf(scope.run.task);
          if (!dryRun) return next(question);
          const route = dryRun.model && host.deployment.routes.get(dryRun.model);
          // A recorded result may stand in for a read.
          return next({ ...question, early: undefined, ...(route && { routes: [route] }) });
        },
        beforeStart(scope, call, admitted) {
          const dryRun = dryRunOf(scope.run.task);
          return dryRun && import('./dry-run.ts').then((it) => it.standIn(scope, call, admitted, dryRun));
        },
        delegate({ run }, task: DryRunTask) {
          const dryRun = dryRunOf(run.task);
          if (!dryRun) return;
          const { writes, results, instructions, model } = dryRun;
          // A workflow has no model of its own, so the change is meant for its agents.
          task.rehearsal = { writes, results, ...(run.task.kind === 'workflow' && { instructions, model }) };
        },
        async *exportUser(user) {
          yield { path: 'feedback.json', json: await (await import('./feedback.ts')).feedbackOn(host, user) };
          yield { path: 'eval-cases.json', json: await (await import('./saved-reports.ts')).casesOf(host, user) };
        },
        async forgetSession(session) {
          await host.database.query(sql`DELETE FROM longrein_feedback WHERE session = ${session}`);
          await host.database.query(sql`DELETE FROM longrein_eval_cases WHERE session = ${session}`);
        },
      };
      return {
        middleware,
        accept(_, task: DryRunTask) {
          const dryRun = casesInPlay.get(task.session);
          if (dryRun) task.rehearsal = dryRun;
        },
        wrapApi: hideDryRuns,
        api(viewer): EvalsMembers {
          const load = async () => (await import('./api.ts')).evalsApi(host, viewer);
          return {
            replay: async (...given) => (await load()).replay(...given),
            fork: async (...given) => (await load()).fork(...given),
            stateAt: async (...given) => (await load()).stateAt(...given),
            tune: async (...given) => (await load()).tune(...given),
            compare: async (...given) => (await load()).compare(...given),
            feedback: {
              give: async (...given) => (await load()).feedback.give(...given),
              list: async (...given) => (await load()).feedback.list(...given),
            },
            evals: {
              run: async (...given) => (await load()).evals.run(...given),
              caseFrom: async (...given) => (await load()).evals.caseFrom(...given),
              save: async (...given) => (await load()).evals.save(...given),
              list: async (...given) => (await load()).evals.list(...given),
              get: async (...given) => (await load()).evals.get(...given),
            },
          };
        },
        jobs: config.canaries?.rollback
          ? [
              {
                name: 'canary-rollback',
                required: true,
                everyMs: CANARY_CHECK_EVERY_MS,
                run: async () => (await import('./canary.ts')).rollBackWorse(host),
              },
            ]
          : [],
      };
    },
  }),
});
