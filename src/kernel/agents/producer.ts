import { LongreinError } from '../../base/errors.ts';
import { digestText } from '../../base/json.ts';
import { missingPermission } from '../../base/permissions.ts';
import { unlessAborted } from '../../base/resilience/deadline.ts';
import { nearest, suggest } from '../../base/spelling.ts';
import type { ModelSettings, ToolSpec } from '../../models/model.ts';
import { sampleOf } from '../../tools/example.ts';
import { findBar } from '../../tools/registry.ts';
import type { Tool } from '../../tools/tool.ts';
import type { Command } from '../runtime/commands.ts';
import type { CallResult, CallState } from '../runtime/events.ts';
import { withdrawableWaits } from '../runtime/follow-ups.ts';
import type { PlanDraft } from '../runtime/middleware.ts';
import type { RunScope, Producer } from '../runtime/scope.ts';
import { readNews } from '../runtime/talk/join.ts';
import { hasNews } from '../runtime/talk/steering.ts';
import type { Agent, FindAgent, ForUser, Stage, CallableWorkflow } from './agent.ts';
import { delegateTool, workflowTool } from './child.ts';
import { enterFirstStage, handOverTool, stageTool } from './moves.ts';
import { next } from './next.ts';
import { briefNewAgent } from './successor.ts';
import { think } from './think.ts';
import { WITHDRAW, withdrawTool } from './withdraw.ts';

const specDigests = new WeakMap<ToolSpec, string>();

function digestSpec(spec: ToolSpec): string {
  const digest = specDigests.get(spec) ?? digestText(JSON.stringify(spec));
  specDigests.set(spec, digest);
  return digest;
}

/** A plan's digest. The tools' definitions and the settings are journaled only through it. */
export function revisionOf({ instructions, tools }: PlanDraft, agent: Agent, stage: Stage | undefined): string {
  const models = (stage?.routes ?? agent.routes).map((route) => route.name);
  return digestText(JSON.stringify([instructions, tools.map((tool) => digestSpec(tool.spec)), models, agent.settings]));
}

export class AgentProducer implements Producer {
  readonly #scope: RunScope;
  readonly #findAgent: FindAgent;
  readonly #withdraw: Tool;
  #specs: readonly ToolSpec[] = [];
  #settings: ModelSettings = {};
  /** The agent and stage whose plan the model last saw, and the tools that Longrein adds for them. */
  #current: { agent: Agent; stage: Stage | undefined; ownTools: readonly Tool[] } | undefined;

  constructor(scope: RunScope, findAgent: FindAgent) {
    this.#scope = scope;
    this.#findAgent = findAgent;
    this.#withdraw = withdrawTool(scope);
    this.#role();
  }

  #role(): { agent: Agent; stage: Stage | undefined; ownTools: readonly Tool[] } {
    if (this.#current) return this.#current;
    const scope = this.#scope;
    const agent = this.#findAgent(scope.run.task.name);
    const { stage } = scope.run;
    const isOpen = (target: Agent | CallableWorkflow) =>
      !missingPermission(scope.services.roles, scope.run.task.user, target);
    const ownTools = agent.colleagues
      .filter(({ name }) => isOpen(this.#findAgent(name)))
      .map((colleague) =>
        colleague.handOver
          ? handOverTool(scope, colleague)
          : delegateTool(scope, this.#findAgent(colleague.name), colleague),
      );
    const workflows = agent.stages?.get(stage ?? '')?.workflows ?? agent.workflows ?? [];
    ownTools.push(...workflows.filter(isOpen).map((workflow) => workflowTool(scope, workflow)));
    const move = stage === undefined ? undefined : stageTool(scope, agent, stage);
    this.#settings = agent.settings;
    return (this.#current = {
      agent,
      stage: agent.stages?.get(stage ?? ''),
      ownTools: move ? [...ownTools, move] : ownTools,
    });
  }

  #forUser<T>(setting: ForUser<T>): T | Promise<T> {
    if (!(setting instanceof Function)) return setting;
    return unlessAborted(setting({ user: this.#scope.context.user }), this.#scope.stopping);
  }

  /** Fixes the plan for this run, stage and user. It is journaled only when something calls for a new one. */
  async prepare(): Promise<void> {
    const { services, session, run } = this.#scope;
    enterFirstStage(this.#scope, this.#findAgent(run.task.name));
    this.#current = undefined;
    const { agent, stage } = this.#role();
    const written = await this.#forUser(agent.instructions);
    const added = await this.#forUser(stage?.instructions ?? '');
    const patterns = await this.#forUser(stage?.tools ?? agent.tools);
    if (typeof written !== 'string' || typeof added !== 'string' || !Array.isArray(patterns)) {
      const hint = 'Return a string from `instructions`, and a list of names from `tools`.';
      throw new LongreinError(
        'invalid_config',
        `A function of the agent "${agent.name}" returned a wrong value.`,
        hint,
      );
    }
    let draft: PlanDraft = {
      staticTexts: [agent.instructions, stage?.instructions].filter((text) => typeof text === 'string'),
      instructions: added ? `${written}\n\n${added}` : written,
      tools: services.tools.select(patterns).filter((tool) => !findBar(tool, run.task.user, services.roles)),
    };
    for (const handler of services.middleware.plan) draft = await handler(this.#scope, draft);
    const { instructions, tools } = draft;
    const revision = revisionOf(draft, agent, stage);
    if (session.state.plan?.revision === revision && !run.planIsStale) return;
    const plan = { revision, instructions: instructions.toWellFormed(), tools: tools.map((tool) => tool.name) };
    this.#scope.append({ type: 'plan.set', plan });
  }

  /** The plan's tools, as the middleware now offers them. */
  #offered(): readonly Tool[] {
    const { session, services } = this.#scope;
    const planned = (session.state.plan?.tools ?? []).flatMap((name) => services.tools.find(name) ?? []);
    return services.middleware.tools
      .reduce<readonly Tool[]>((tools, handler) => handler(this.#scope, tools, this.#role().ownTools), planned)
      .concat(this.#role().ownTools, withdrawableWaits(session.state).length > 0 ? this.#withdraw : []);
  }

  #find(name: string): Tool | undefined {
    const { tools } = this.#scope.services;
    return tools.get(name) ?? this.#offered().find((tool) => tool.name === name) ?? tools.find(name);
  }

  next(busy: ReadonlySet<string>): Command {
    return next(this.#scope.session.state, this.#scope.run, (name) => this.#find(name), busy);
  }

  async think(): Promise<void> {
    const { services, session, run } = this.#scope;
    if (hasNews(session.state, run)) return readNews(this.#scope);
    if (run.hasNewAgent) await briefNewAgent(this.#scope);
    if (run.planIsStale) await this.prepare();
    const { agent, stage } = this.#role();
    // Adapters know an unchanged list by its array.
    const specs = this.#offered().map((tool) => tool.spec);
    if (specs.length !== this.#specs.length || specs.some((spec, index) => spec !== this.#specs[index]))
      this.#specs = specs;
    const { toolChoice } = this.#settings;
    const hasAnswered = run.steps > (run.rejectedAnswers ?? 0);
    if (hasAnswered && (toolChoice === 'required' || typeof toolChoice === 'object')) {
      this.#settings = { ...this.#settings, toolChoice: 'auto' };
    }
    const instructions = session.state.plan?.instructions ?? '';
    const routes = services.middleware.routes.reduce(
      (so, handler) => handler(this.#scope, so),
      stage?.routes ?? agent.routes,
    );
    return think(
      this.#scope,
      routes,
      {
        instructions,
        tools: this.#specs,
        ...(agent.providerTools && { providerTools: agent.providerTools }),
        settings: this.#settings,
      },
      (call) => this.toolFor(call),
      agent.output,
    );
  }

  toolFor(call: CallState): Tool | CallResult {
    const { services, session, run } = this.#scope;
    const tool = this.#find(call.tool);
    // A fallback is the tool's own business, so the agent need not list it.
    if (tool && session.state.plan?.tools.includes(call.name)) return tool;
    const offered = this.#offered().map(({ name }) => name);
    if (tool && offered.includes(services.tools.find(call.name)?.name ?? call.name)) return tool;
    if (tool && offered.includes(call.name)) return tool;
    if (call.name === WITHDRAW.name) return this.#withdraw;
    const { followUp } = run.task;
    // A pending call was the agent's to make then, wherever the conversation has moved since.
    if (followUp?.call.id === call.id && (session.state.handOver || session.state.stages)) {
      const { child } = followUp;
      if (child && !tool) return delegateTool(this.#scope, this.#findAgent(child.agent), {});
      if (tool) return tool;
    }
    // After a crash, a move that was made has taken its own tool away.
    if (run.lastMove?.callId === call.id) return { outcome: 'ok', content: 'Done.', encoding: 'text' };
    const bar = tool && findBar(tool, run.task.user, services.roles);
    if (bar) return { outcome: 'refused', content: `Not run: ${bar}.` };

    const model = this.#find(nearest(call.tool, offered) ?? offered[0] ?? '');
    const example =
      model && ` Example: ${model.name}(${JSON.stringify(model.examples?.[0] ?? sampleOf(model.spec.inputSchema))})`;
    const content = `Not run: you have no tool named ${JSON.stringify(call.tool.slice(0, 200))}. ${suggest(call.tool, offered)}`;
    return { outcome: tool ? 'refused' : 'invalid', content: content + (example ?? '') };
  }
}
