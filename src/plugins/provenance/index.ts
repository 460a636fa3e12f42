// Traces where the arguments of a call came from. No model is involved.
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { lazily } from '../../base/lazy.ts';
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import { distrust, distrustingProviderTools, outsideTextIn } from '../../kernel/runtime/outside-text.ts';
import type { Middleware } from '../../kernel/runtime/scope.ts';
import { untrusted } from '../../tools/rules/config.ts';
import { provenanceEvents } from './events.ts';

const loadCheck = lazily(() => import('./check.ts'));

export const provenancePlugin = definePlugin({
  name: 'provenance',
  config: {
    /** Checks of where a write's arguments came from. All are on by default. */
    provenance: z
      .strictObject({
        /** Sends a write back once if it has an id that appears nowhere in the session. */
        fromNowhere: field.flag.optional(),
        /** Sends a write back if it follows a read in the same answer. */
        tooEarly: field.flag.optional(),
        /**
         * After outside text, has a person confirm the values that no trusted source gave. It knows the user's latest
         * 64,000 characters and 192,000 of results. An older value counts as untraced, and a call with over 200 values
         * always waits.
         */
        fromOutside: field.flag.optional(),
      })
      .optional(),
  },
  taskKeys: {
    /** The input is outside text, such as a mail, and not the user's own words. A list names the fields that are. */
    untrusted: untrusted.optional(),
  },
  events: provenanceEvents,
  start(_host, { config }) {
    const { fromNowhere = true, tooEarly = true, fromOutside = true } = config.provenance ?? {};
    const middleware: Middleware = {
      ask: (scope, question, next) =>
        question.request.providerTools ? distrustingProviderTools(scope, next)(question) : next(question),
      admit(scope, call, admitted) {
        if (call.approved) return admitted;
        const { tool } = admitted;
        const isModels = scope.run.task.kind === 'agent';
        const maySendBack = isModels && tool.effect !== 'read' && call.attempts === 0 && !call.confirmedTerms;
        const mayBeSteered = tool.outgoing === true || (isModels && !tool.keepsPlaceholders);
        const rules = {
          tooEarly: tooEarly && maySendBack,
          fromNowhere: fromNowhere && maySendBack,
          fromOutside: fromOutside && mayBeSteered && outsideTextIn(scope.session.state) !== undefined,
        };
        if (!rules.tooEarly && !rules.fromNowhere && !rules.fromOutside) return admitted;
        return loadCheck().then(({ traceCall }) => traceCall(scope, call, admitted, rules));
      },
      // Before it runs, since its error brings outside text in as well as its result.
      beforeStart(scope, _call, { tool }): undefined {
        if (tool.untrusted) distrust(scope, tool.name, []);
      },
      delegate(scope, task) {
        task.untrustedBy = outsideTextIn(scope.session.state);
      },
      async childEnded(scope, { sessionId }) {
        distrust(scope, (await scope.services.records.state(sessionId))?.untrustedBy, []);
      },
    };
    return {
      middleware,
      accept(given, task) {
        if (given.untrusted) task.untrusted = given.untrusted;
      },
    };
  },
});
