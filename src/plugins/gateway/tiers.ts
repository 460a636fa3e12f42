import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { configError, type Path, showPath } from '../../base/config/source.ts';
import { LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import { suggest } from '../../base/spelling.ts';
import type { Deployment } from '../../kernel/deployment.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { Route } from '../../models/route.ts';
import { gatewayEvents } from './events.ts';

/** `step` counts the run's answers so far. */
export type TierFacts = { agent: string; stage: string | undefined; user: User; input: unknown; step: number };

export type Tiers = z.input<typeof tiersSchema>;

const names = field.listOf(field.name);

export const tiersSchema = z.strictObject({
  /** The model for summaries, extraction and judges, with its fallbacks. */
  cheap: names.optional(),
  /** Before each step, the first rule whose conditions all hold picks the models. `'cheap'` stands for those above. */
  rules: z
    .array(
      z.strictObject({
        /** Holds for these agents. */
        agent: names.optional(),
        /** Holds in these stages. */
        stage: names.optional(),
        /** Holds if this returns true. It must not be async. It gets `{ agent, stage, user, input, step }`. */
        when: (field.fn() as z.ZodType<(facts: TierFacts) => unknown, (facts: TierFacts) => boolean>).optional(),
        /** The models to use if all of the rule's conditions hold. */
        model: names,
      }),
    )
    .readonly()
    .optional(),
});

type Checked = z.output<typeof tiersSchema>;
export type TierRule = NonNullable<Checked['rules']>[number] & { routes: readonly Route[] };

export function buildTiers(
  { cheap, rules = [] }: Checked,
  deployment: Deployment,
): { cheap?: Route[]; rules: TierRule[] } {
  const { source, routes, agents } = deployment;
  function requireKnown(given: readonly string[], known: string[], path: Path, what: string): void {
    const stray = given.length === 0 ? '' : given.find((name) => !known.includes(name));
    if (stray === undefined) return;
    throw configError(source, path, `${showPath(path)} names "${stray}", which is no ${what}.`, suggest(stray, known));
  }
  function findRoutes(given: readonly string[], path: Path): Route[] {
    requireKnown(given, [...routes.keys()], path, 'model under `models`');
    const found = [...new Set(given)].flatMap((name) => routes.get(name) ?? []);
    const unpriced = found.find((route) => !route.price);
    const limited = agents.values().find((agent) => agent.limits.cost !== undefined);
    if (!unpriced || !limited) return found;
    const problem = `the agent "${limited.name}" has a cost limit, but the model "${unpriced.name}" of a tier has no price.`;
    throw configError(source, path, problem, `Give models.${unpriced.name} a \`price: { input, output }\`.`);
  }

  const stages = agents
    .values()
    .flatMap((agent) => agent.stages?.keys() ?? [])
    .toArray();
  return {
    cheap: cheap && findRoutes(cheap, ['tiers', 'cheap']),
    rules: rules.map((rule, index) => {
      const path = ['tiers', 'rules', index];
      if (rule.agent) requireKnown(rule.agent, [...agents.keys()], [...path, 'agent'], 'agent');
      if (rule.stage) requireKnown(rule.stage, stages, [...path, 'stage'], 'stage');
      const models = rule.model.flatMap((name) => (name === 'cheap' && cheap) || name);
      return { ...rule, routes: findRoutes(models, [...path, 'model']) };
    }),
  };
}

function holds({ agent, stage, when }: TierRule, facts: TierFacts): boolean {
  if ((agent && !agent.includes(facts.agent)) || (stage && !stage.includes(facts.stage ?? ''))) return false;
  const verdict = when ? when(facts) : true;
  if (!(verdict instanceof Promise)) return Boolean(verdict);
  verdict.catch(() => {});
  throw new LongreinError(
    'invalid_config',
    "A tier rule's `when` returned a promise.",
    'Return true or false at once.',
  );
}

/** The models that a rule picks for the next step, if one does. */
export function routesByRule(rules: readonly TierRule[], scope: RunScope): readonly Route[] | undefined {
  if (rules.length === 0) return undefined;
  const { task, stage, input, steps: step } = scope.run;
  const facts = { agent: task.name, stage, user: scope.context.user, input: structuredClone(input), step };
  const rule = rules.findIndex((each) => holds(each, facts));
  const routes = rules[rule]?.routes;
  if (routes) gatewayEvents.append(scope, { type: 'model.tiered', rule, models: routes.map((route) => route.name) });
  return routes;
}
