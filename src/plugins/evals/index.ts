import * as z from 'zod';
import { sleep } from '../../base/clock.ts';
import * as field from '../../base/config/fields.ts';
import type { EvalsMembers } from './api.ts';
import type { DryRun } from './dry-run.ts';
import type { AcceptedTask } from '../../kernel/runtime/events.ts';
import type { Middleware } from '../../kernel/runtime/middleware.ts';
import { sql } from '../../kernel/stores/sql.ts';
import { defineFeature } from '../../kernel/plugin/plugin.ts';

declare module '../../app/config/config.ts' {
  interface Config<A, W> {
    /** With `rollback`, a worker withdraws a canary that is clearly worse than the stable version. */
    canaries?: {
      /** Off by default. */
      rollback?: boolean;
    };
  }
}

declare module '../../kernel/runtime/events.ts' {
  interface AcceptedTask {
    /** Set on a fork and on an eval's run. */
    rehearsal?: DryRun;
  }
}

declare module '../../kernel/api/harness.ts' {
  interface Harness<A, W> extends EvalsMembers {}
}

export const DRY_RUN_SESSION = 'rehearsal_';
const CANARY_CHECK_EVERY_MS = 60_000;

/** Whatever follows in a dry run's session, such as a background call that is approved later, may not write either. */
export const dryRunOf = ({ rehearsal, session }: AcceptedTask): DryRun | undefined =>
  rehearsal ?? (session.startsWith(DRY_RUN_SESSION) ? {} : undefined);

export const evals = defineFeature({
  configKeys: { canaries: z.strictObject({ rollback: field.flag.optional() }).optional() },
  configure:
    ({ config }) =>
    (host) => {
      const layer: Middleware = {
        plan: ({ run }, draft) =>
          run.task.rehearsal?.instructions === undefined
            ? draft
            : { ...draft, instructions: run.task.rehearsal.instructions },
        ask(scope, question, next) {
          const model = question.purpose === 'step' && scope.run.task.rehearsal?.model;
          const route = model && host.deployment.routes.get(model);
          return next(route ? { ...question, routes: [route] } : question);
        },
        beforeStart(scope, call, admitted) {
          const rehearsal = dryRunOf(scope.run.task);
          return rehearsal && import('./dry-run.ts').then((it) => it.standIn(scope, call, admitted, rehearsal));
        },
        delegate({ run }, task) {
          const rehearsal = dryRunOf(run.task);
          if (!rehearsal) return;
          const { writes, results, instructions, model } = rehearsal;
          // A workflow has no model of its own, so the change is meant for its agents.
          task.rehearsal = { writes, results, ...(run.task.kind === 'workflow' && { instructions, model }) };
        },
        async forgetSession(session) {
          await host.database.query(sql`DELETE FROM longrein_feedback WHERE session = ${session}`);
          await host.database.query(sql`DELETE FROM longrein_eval_cases WHERE session = ${session}`);
        },
      };
      return {
        layer,
        api(viewer) {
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
              list: async () => (await load()).evals.list(),
              get: async (...given) => (await load()).evals.get(...given),
            },
          };
        },
        async work({ until, signal }) {
          while (config.canaries?.rollback && !signal.aborted) {
            await (await import('./canary.ts')).rollBackWorse(host);
            if (until === 'idle') return;
            await sleep(host.journal.clock, CANARY_CHECK_EVERY_MS, signal);
          }
        },
      };
    },
});
