import { toText } from '../../base/json.ts';
import { lazily } from '../../base/lazy.ts';
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import type { Middleware } from '../../kernel/runtime/scope.ts';
import { withFallbacks } from '../../tools/fallbacks.ts';
import { guardrailsSchema } from './config.ts';
import { guardrailEvents } from './events.ts';
import type { Needs } from './needs.ts';
import { Policies } from './policies.ts';

const loadTexts = lazily(() => import('./texts.ts'));
const loadCalls = lazily(() => import('./calls.ts'));
const loadFields = lazily(() => import('./result-fields.ts'));

export const guardrailsPlugin = definePlugin({
  name: 'guardrails',
  agentConfig: {
    /** Checks of what goes in, what is called and what comes out. */
    guardrails: guardrailsSchema.optional(),
  },
  events: guardrailEvents,
  async configure({ agents, ...setup }, needs: Needs) {
    const deployment = { ...setup.deployment, ...needs };
    const policies = new Policies(deployment, agents);
    deployment.tools.checks.push(() => new Policies(deployment, agents));
    const held = policies.guardsOutput ? await import('./held-answers.ts') : undefined;

    const middleware: Middleware = {
      input(scope, input, task) {
        const rules = policies.of(scope).input;
        if (rules.length === 0) return input;
        return loadTexts().then(({ guardInput }) =>
          guardInput(deployment, scope, rules, input, task.runId !== scope.run.task.runId),
        );
      },
      async handedOver(scope, message) {
        const rules = policies.ownInputRules(scope);
        if (rules.length === 0) return message;
        const { guardInput } = await loadTexts();
        return toText(await guardInput(deployment, scope, rules, message, false, `input/${scope.run.task.name}`));
      },
      ask(scope, question, next) {
        const rules = policies.of(scope).output;
        if (rules.length === 0 || question.purpose !== 'step') return next(question);
        return loadTexts().then(({ guardAnswer }) => guardAnswer(deployment, scope, rules, question, next));
      },
      admit(scope, call, admitted) {
        const policy = policies.forCall(scope, admitted.tool);
        if (policy.rules.length === 0 && !policy.offTopic) return admitted;
        return loadCalls().then(({ guardCall }) => guardCall(deployment, scope, call, admitted, policy));
      },
      async result(scope, call, tool, given) {
        // What a tool keeps back, its fallback must not show.
        const tools =
          call.name === tool.name
            ? [tool]
            : [...withFallbacks(deployment.tools, call.name, tool.name).filter(({ name }) => name !== tool.name), tool];
        let result = given;
        for (const each of tools)
          if (each.fieldPermissions) result = (await loadFields()).limitFields(scope, call, each, result);
        return needs.noteResult?.(scope, call, tools, result) ?? result;
      },
      delegate: (scope, task) => policies.passOn(scope, task),
    };
    const wrapApi = held?.hideHeldAnswers.bind(null, deployment.roles);
    const screensInput = agents.values().some(({ guardrails }) => guardrails?.input?.length);
    return { provides: { screensInput }, start: () => ({ middleware, wrapApi }) };
  },
});
