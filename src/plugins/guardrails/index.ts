import { type Guardrails, guardrailsSchema } from '../../tools/rules/config.ts';
import { lazily } from '../../base/lazy.ts';
import type { Middleware } from '../../kernel/runtime/middleware.ts';
import { withFallbacks } from '../../tools/fallbacks.ts';
import { defineFeature } from '../../kernel/plugin/plugin.ts';
import { distrust, distrustingProviderTools } from '../../kernel/runtime/outside-text.ts';
import { Policies } from './policies.ts';

declare module '../../kernel/agents/config.ts' {
  interface AgentConfig {
    /** Checks of what goes in, what is called and what comes out. */
    guardrails?: Guardrails;
  }
}

const loadTexts = lazily(() => import('./texts.ts'));
const loadCalls = lazily(() => import('./calls.ts'));
const loadFields = lazily(() => import('./result-fields.ts'));

export const guards = defineFeature({
  agentKeys: { guardrails: guardrailsSchema.optional() },
  async configure({ agents, deployment }) {
    const policies = new Policies(deployment, agents);
    deployment.tools.checks.push(() => new Policies(deployment, agents));
    const held = policies.guardsOutput ? await import('./held-answers.ts') : undefined;

    const layer: Middleware = {
      input(scope, input) {
        const rules = policies.of(scope).input;
        if (rules.length === 0) return input;
        return loadTexts().then(({ guardInput }) => guardInput(deployment, scope, rules, input));
      },
      ask(scope, question, inner) {
        const next = question.request.providerTools ? distrustingProviderTools(scope, inner) : inner;
        const rules = policies.of(scope).output;
        if (rules.length === 0 || question.purpose !== 'step') return next(question);
        return loadTexts().then(({ guardAnswer }) => guardAnswer(deployment, scope, rules, question, next));
      },
      admit(scope, call, admitted) {
        const policy = policies.forCall(scope, admitted.tool);
        if (policy.rules.length === 0 && !policy.offTopic && !admitted.tool.outgoing) return admitted;
        return loadCalls().then(({ guardCall }) => guardCall(deployment, scope, call, admitted, policy));
      },
      // Before it runs, since its error brings outside text in as well as its result.
      beforeStart(scope, _call, { tool }): undefined {
        if (tool.untrusted) distrust(scope, tool.name);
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
        return deployment.masking?.noteResult(scope, call, tools, result) ?? result;
      },
      delegate(scope, task) {
        task.untrustedBy = scope.session.state.guards.untrustedBy;
      },
      async childEnded(scope, { sessionId }) {
        distrust(scope, (await scope.services.records.state(sessionId))?.guards.untrustedBy);
      },
    };
    return () => ({ layer, api: held && ((viewer, base) => held.hideHeldAnswers(deployment.roles, viewer, base)) });
  },
});
