// Which guardrails hold for a run, and the checks of them that a config's schema cannot make.
import { configError, type Path, showPath } from '../../base/config/source.ts';
import { isLocal } from '../../base/identity.ts';
import { isRecord } from '../../base/json.ts';
import { isGranted } from '../../base/permissions.ts';
import { suggest } from '../../base/spelling.ts';
import { fitsWildcard } from '../../base/wildcard.ts';
import { CALL_ANY_TOOL } from '../../kernel/api/tool-access.ts';
import type { AcceptedTask } from '../../kernel/runtime/events.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { DIRECT_CALL } from '../../kernel/workflows/direct-call.ts';
import type { GuardrailRule } from '../../tools/rules/types.ts';
import type { Tool } from '../../tools/tool.ts';
import type { CheckedGuardrails, OffTopic } from './config.ts';
import type { Guarded } from './needs.ts';
import type { NamedRule } from './screen.ts';

export type Policy = { input: NamedRule[]; calls: NamedRule[]; output: NamedRule[]; offTopic?: OffTopic };

const NONE: Policy = { input: [], calls: [], output: [] };

const named = (rules: readonly GuardrailRule[] = [], place: string): NamedRule[] =>
  rules.map((rule, index) => ({ ...rule, name: rule.name ?? `${place}[${index}]` }));

const argumentsOf = ({ spec: { inputSchema }, bind = {} }: Tool): string[] | undefined =>
  isRecord(inputSchema.properties) ? [...Object.keys(inputSchema.properties), ...Object.keys(bind)] : undefined;

/** A rule for several tools does not demand its field of one that takes no such argument. */
function fittedTo(tool: Tool, rule: NamedRule): NamedRule & { mayBeAbsent?: boolean } {
  const [top = ''] = rule.field?.split('.') ?? [];
  const isTaken = argumentsOf(tool)?.some((name) => fitsWildcard(top, name)) ?? rule.tools?.includes(tool.name);
  return isTaken ? rule : { ...rule, mayBeAbsent: true };
}

export class Policies {
  readonly #deployment: Guarded;
  readonly #byAgent = new Map<string, Policy>();

  constructor(deployment: Guarded, agents: ReadonlyMap<string, { guardrails?: CheckedGuardrails }>) {
    this.#deployment = deployment;
    for (const [name, { guardrails = {} }] of agents) this.#byAgent.set(name, this.#build(name, guardrails));
    for (const tool of deployment.tools.all) {
      const wrong = (problem: string, hint: string) =>
        configError(deployment.source, ['tools'], `${tool.name} ${problem}`, hint);
      for (const rule of tool.rules ?? []) {
        if (rule.tools) throw wrong('has a rule with `tools`.', "That key is for an agent's `guardrails.calls`.");
        this.#checkRule(rule, [tool], wrong);
      }
      const { reveal = [] } = tool;
      for (const field of isRecord(reveal) ? Object.keys(reveal) : reveal) this.#checkRule({ field }, [tool], wrong);
    }
  }

  get guardsOutput(): boolean {
    return this.#byAgent.values().some(({ output }) => output.length > 0);
  }

  /** Those of the run's agent alone. */
  ownInputRules({ run }: RunScope): Policy['input'] {
    return (this.#byAgent.get(run.task.name) ?? NONE).input;
  }

  /** A hand-over adds the second agent's guardrails, and sheds none of the first's. */
  of({ run: { task }, session }: RunScope): Omit<Policy, 'calls'> {
    const second = (task.kind === 'agent' && this.#byAgent.get(task.name)) || NONE;
    const { handOver } = session.state;
    const first = task.kind === 'agent' && handOver?.to === task.name && this.#byAgent.get(handOver.from);
    if (!first || first === second) return second;
    const both = (stage: 'input' | 'output') => [...first[stage], ...second[stage]];
    return {
      input: both('input'),
      output: both('output'),
      offTopic: second.offTopic ?? first.offTopic,
    };
  }

  forCall(scope: RunScope, tool: Tool): { rules: NamedRule[]; offTopic?: OffTopic } {
    const { offTopic } = this.of(scope);
    const calls = this.#agentsOver(scope)
      .flatMap((agent) => this.#byAgent.get(agent)?.calls ?? [])
      .filter((rule) => this.#isFor(rule, tool));
    const rules = [...named(tool.rules, `${tool.name}.rules`), ...calls.map((rule) => fittedTo(tool, rule))];
    // Longrein's own tools only steer the conversation.
    const isWatched = !tool.keepsPlaceholders && (tool.effect !== 'read' || offTopic?.calls === 'all');
    return { rules, offTopic: isWatched ? offTopic : undefined };
  }

  /** Or an agent could step around its rules by having another make the call. */
  passOn(scope: RunScope, child: AcceptedTask): void {
    const agents = this.#agentsOver(scope).filter((agent) => this.#byAgent.get(agent)?.calls.length);
    if (agents.length > 0) child.guardedBy = agents;
  }

  /** The agents whose guardrails hold for this run's calls, outermost first. */
  #agentsOver(scope: RunScope): string[] {
    if (this.#isUsersDirectCall(scope)) return [...this.#byAgent.keys()];
    const { kind, name, guardedBy = [] } = scope.run.task;
    const { handOver } = scope.session.state;
    const own = kind !== 'agent' ? [] : handOver?.to === name ? [handOver.from, name] : [name];
    return [...new Set([...guardedBy, ...own])];
  }

  /** It meets every agent's rules, or a user could step around them by calling the tool themselves. */
  #isUsersDirectCall({ run: { task } }: RunScope): boolean {
    if (task.kind !== 'workflow' || task.name !== DIRECT_CALL.name) return false;
    return !isLocal(task.user) && !isGranted(this.#deployment.roles, task.user, CALL_ANY_TOOL);
  }

  #isFor({ tools }: GuardrailRule, tool: Tool): boolean {
    if (!tools || tools.some((pattern) => fitsWildcard(pattern, tool.name))) return true;
    return this.#deployment.tools.select(tools).some(({ name }) => name === tool.name);
  }

  #build(agent: string, guardrails: CheckedGuardrails): Policy {
    const { source, tools, embedder } = this.#deployment;
    const wrongAt = (...place: Path) => {
      const path = ['agents', agent, 'guardrails', ...place];
      return (problem: string, hint: string) => configError(source, path, `${showPath(path)} ${problem}`, hint);
    };
    for (const stage of ['input', 'calls', 'output'] as const) {
      for (const [index, rule] of (guardrails[stage] ?? []).entries()) {
        const wrong = wrongAt(stage, index);
        if (rule.tools && stage !== 'calls') throw wrong('has `tools`.', 'That key is for `calls`.');
        const stray = rule.tools?.find((name) => !/^(ask_|hand_over)/.test(name) && tools.select([name]).length === 0);
        if (stray) throw wrong(`names "${stray}", which is no tool.`, suggest(stray, tools.names()));
        this.#checkRule(rule, stage === 'calls' ? tools.select(rule.tools ?? ['*']) : [], wrong);
      }
    }
    const { offTopic = embedder !== undefined } = guardrails;
    if (offTopic && !embedder)
      throw wrongAt('offTopic')('needs an embedder.', "Add `embedder: 'local'` to the config.");
    return {
      input: named(guardrails.input, 'input'),
      calls: named(guardrails.calls, 'calls'),
      output: named(guardrails.output, 'output'),
      offTopic: offTopic === true ? {} : offTopic || undefined,
    };
  }

  /** A misspelt field would never be there, and so would always pass. */
  #checkRule(
    { field, model, judge }: GuardrailRule,
    tools: readonly Tool[],
    wrong: (problem: string, hint: string) => Error,
  ): void {
    const { routes } = this.#deployment;
    if (model !== undefined && !routes.has(model))
      throw wrong(`names "${model}", which is no model.`, suggest(model, routes.keys()));
    if (judge && routes.size === 0) throw wrong('has a judge, but there is no model.', 'Add one under `models`.');
    const lists = tools.map(argumentsOf);
    if (field === undefined || lists.length === 0 || lists.includes(undefined)) return;
    const [names, [top = '']] = [lists.flatMap((list) => list ?? []), field.split('.')];
    if (top !== '*' && !names.some((name) => fitsWildcard(top, name)))
      throw wrong(`names the field "${top}", which is no argument.`, suggest(top, new Set(names)));
  }
}
