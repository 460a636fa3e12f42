import { LongreinError } from '../errors.ts';
import { digestText } from '../json.ts';
import type { ModelRequest, ToolSpec } from '../models/model.ts';
import { unlessAborted } from '../resilience/deadline.ts';
import type { Command } from '../runtime/commands.ts';
import type { CallResult } from '../runtime/events.ts';
import type { RunScope } from '../runtime/scope.ts';
import type { Producer } from '../runtime/services.ts';
import type { CallState } from '../runtime/state.ts';
import { nearest, suggest } from '../spelling.ts';
import { sampleOf } from '../tools/example.ts';
import { findBar } from '../tools/registry.ts';
import type { Tool } from '../tools/tool.ts';
import type { Agent, ForUser } from './agent.ts';
import { next } from './next.ts';
import { think } from './think.ts';

const specDigests = new WeakMap<ToolSpec, string>();

function digestSpec(spec: ToolSpec): string {
  const digest = specDigests.get(spec) ?? digestText(JSON.stringify(spec));
  specDigests.set(spec, digest);
  return digest;
}

export class AgentProducer implements Producer {
  readonly #scope: RunScope;
  readonly #agent: Agent;
  #front: Omit<ModelRequest, 'messages'> | undefined;

  constructor(scope: RunScope, agent: Agent) {
    this.#scope = scope;
    this.#agent = agent;
  }

  #forUser<T>(setting: ForUser<T>): T | Promise<T> {
    if (!(setting instanceof Function)) return setting;
    return unlessAborted(setting({ user: this.#scope.context.user }), this.#scope.stopping);
  }

  /** Fixes the plan for this run. It is journaled only when it differs from the session's last one. */
  async prepare(): Promise<void> {
    const { services, session, run } = this.#scope;
    const { name, routes, settings } = this.#agent;
    const instructions = await this.#forUser(this.#agent.instructions);
    const patterns = await this.#forUser(this.#agent.tools);
    if (typeof instructions !== 'string' || !Array.isArray(patterns)) {
      const hint = 'Return a string from `instructions`, and a list of names from `tools`.';
      throw new LongreinError('invalid_config', `A function of the agent "${name}" returned a wrong value.`, hint);
    }
    const tools = services.tools.select(patterns).filter((tool) => !findBar(tool, run.task.user, services.roles));
    const described = [
      instructions,
      tools.map((tool) => digestSpec(tool.spec)),
      routes.map((route) => route.name),
      settings,
    ];
    const revision = digestText(JSON.stringify(described));
    if (session.state.plan?.revision === revision) return;
    const plan = { revision, instructions: instructions.toWellFormed(), tools: tools.map((tool) => tool.name) };
    this.#scope.append({ type: 'plan.set', plan });
  }

  next(busy: ReadonlySet<string>): Command {
    const { session, run, services } = this.#scope;
    return next(session.state, run, (name) => services.tools.get(name), busy);
  }

  think(): Promise<void> {
    const { session, services, run } = this.#scope;
    const { instructions = '', tools = [] } = session.state.plan ?? {};
    this.#front ??= {
      instructions,
      tools: tools.flatMap((name) => services.tools.get(name)?.spec ?? []),
      settings: this.#agent.settings,
    };
    const { settings } = this.#front;
    if (run.steps > 0 && (settings.toolChoice === 'required' || typeof settings.toolChoice === 'object')) {
      this.#front.settings = { ...settings, toolChoice: 'auto' };
    }
    return think(this.#scope, this.#agent.routes, this.#front);
  }

  toolFor(call: CallState): Tool | CallResult {
    const { services, session, run } = this.#scope;
    const offered = session.state.plan?.tools ?? [];
    const tool = services.tools.get(call.tool);
    // A fallback is the tool's own business, so the agent need not list it.
    if (tool && offered.includes(call.name)) return tool;
    const bar = tool && findBar(tool, run.task.user, services.roles);
    if (bar) return { outcome: 'refused', content: `Not run: ${bar}.` };

    const model = services.tools.get(nearest(call.tool, offered) ?? offered[0] ?? '');
    const example =
      model && ` Example: ${model.name}(${JSON.stringify(model.examples?.[0] ?? sampleOf(model.spec.inputSchema))})`;
    const content = `Not run: you have no tool named ${JSON.stringify(call.tool.slice(0, 200))}. ${suggest(call.tool, offered)}`;
    return { outcome: tool ? 'refused' : 'invalid', content: content + (example ?? '') };
  }
}
