import * as z from 'zod';
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { objectSource } from '../../base/config/source.ts';
import { LongreinError } from '../../base/errors.ts';
import { type User, userOf } from '../../base/identity.ts';
import { suggest } from '../../base/spelling.ts';
import { visibleTo } from '../../kernel/api/tool-access.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { Task } from '../../kernel/runtime/run.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import type { JsonSchema } from '../../models/model.ts';
import type { ReloadReport } from '../../tools/config/catalog.ts';
import { withFallbacks } from '../../tools/fallbacks.ts';
import type { ToolSearch } from '../../tools/search/search.ts';
import type { Effect, Tool } from '../../tools/tool.ts';
import { hideMarkedFields } from '../masking/calls.ts';
import type { Masker } from '../masking/masker.ts';
import type { Probe, ProbePlan } from './probes.ts';

export type ToolInfo = { name: string; description: string; inputSchema: JsonSchema; effect: Effect };

/** Without the key, the user is `local`. */
type AsUser = { user?: User };

export interface ToolsApi {
  /** The tools that the user may call, without their bound arguments. */
  list(options?: AsUser): Promise<ToolInfo[]>;
  /** Best first, with scores from 0 to 1. `limit` is 5 by default. */
  search(query: string, options?: AsUser & { limit?: number }): Promise<{ name: string; score: number }[]>;
  /**
   * Makes a checked and recorded call, as a run of one step. Gives the result, or throws `unknown_tool`,
   * `invalid_arguments`, `forbidden`, `already_done`, `once_key_held`, `tool_failed`, `result_unrecordable` or
   * `call_waiting`.
   */
  call(
    name: string,
    args?: unknown,
    options?: AsUser & Pick<Task, 'session' | 'idempotencyKey' | 'signal'>,
  ): Promise<unknown>;
  /** The tools that the user may call, as an OpenAPI 3.1 document. */
  openapi(options?: AsUser): Promise<Record<string, unknown>>;
  /** Takes up changed declaration files now. */
  reload(): Promise<ReloadReport>;
  /**
   * Measures a read by calling it, and stores the result. It is `cpu-heavy` from 20 ms of CPU a call, if that is a
   * twentieth of its latency, else `low-latency` if 95% of calls take under 50 ms, else `io-bound`.
   */
  probe(name: string, options?: Partial<ProbePlan>): Promise<Probe>;
  /** The latest probe of each tool. */
  probes(): Promise<Probe[]>;
}

const user = z.unknown().optional();
const count = field.count.optional();
const OPTIONS = {
  list: z.strictObject({ user }),
  search: z.strictObject({ user, limit: count }),
  call: z.strictObject({ user, session: user, idempotencyKey: user, signal: user }),
  probe: z.strictObject({ user, args: user, calls: count, concurrency: count }),
};

const checked = <Shape extends z.ZodType>(shape: Shape, given: unknown, what: string): z.output<Shape> =>
  check(shape, given, objectSource(what), 'invalid_task');

export type Toolbox = {
  host: Host;
  masker?: Masker;
  search: () => Promise<ToolSearch>;
  reload: () => Promise<ReloadReport>;
};

export function toolsApi({ host, masker, search, reload }: Toolbox, viewer: User | undefined): ToolsApi {
  const { tools } = host.deployment;

  async function refuse(who: User, action: string, object: string, error: LongreinError): Promise<never> {
    await recordAudit(host.runtime.services, { who, action, object, verdict: 'refused', reason: error.problem });
    throw error;
  }

  /** A viewer is always themselves, with the roles that they came with. */
  async function actor(options: AsUser, action: string): Promise<User> {
    if (!viewer) return userOf(options);
    const named = 'user' in options ? userOf(options) : viewer;
    if (named.id === viewer.id && named.tenant === viewer.tenant) return viewer;
    const error = new LongreinError('forbidden', `"${viewer.id}" may not act as anybody else.`, 'Leave `user` out.');
    return refuse(viewer, action, 'tools', error);
  }

  async function visible(options: AsUser, action: string): Promise<Tool[]> {
    return tools.all.filter(await visibleTo(await actor(options, action), viewer !== undefined, host.deployment));
  }

  /** To a viewer, a hidden tool is one that does not exist. */
  async function lookUp(name: string, who: User): Promise<Tool> {
    const tool = tools.find(checked(field.name, name, "the tool's name"));
    if (tool && !viewer) return tool;
    const isVisible = await visibleTo(who, viewer !== undefined, host.deployment);
    if (tool && isVisible(tool)) return tool;
    const seen = tools.all.filter(isVisible);
    const meant = (await import('../../tools/near-miss.ts')).findNearMiss(name, tools.all);
    if (!tool && meant && isVisible(meant)) return meant;
    const hint = suggest(
      name,
      seen.map((each) => each.name),
    );
    const error = new LongreinError('unknown_tool', `There is no tool "${name.slice(0, 200)}".`, hint);
    if (viewer) await refuse(who, 'tool.call', tool?.name ?? name, error);
    throw error;
  }

  function asOperator<T>(what: string, work: () => Promise<T>): Promise<T> {
    const problem = `\`tools.${what}\` is not for users.`;
    if (viewer) return Promise.reject(new LongreinError('forbidden', problem, 'Call it on the harness itself.'));
    return host.runtime.operate(work);
  }

  return {
    async list(options = {}) {
      checked(OPTIONS.list, options, 'tools.list');
      return (await visible(options, 'tool.list')).map(({ spec, effect }) => ({ ...structuredClone(spec), effect }));
    },
    search: (query, options = {}) =>
      host.runtime.operate(async () => {
        const { limit = 5 } = checked(OPTIONS.search, options, 'tools.search');
        const typed = checked(field.text, query, 'the query');
        // An embedder is a model too.
        const text = masker?.forPeople(typed) ?? typed;
        const isVisible = await visibleTo(await actor(options, 'tool.search'), viewer !== undefined, host.deployment);
        const found = await (await search()).find(text, isVisible, limit, host.runtime.services.closing);
        return found.map(({ tool, score }) => ({ name: tool.name, score }));
      }),
    async call(name, args = {}, options = {}) {
      checked(OPTIONS.call, options, 'tools.call');
      const { user: _named, ...rest } = options;
      const who = await actor(options, 'tool.call');
      const { callTool } = await import('../../kernel/api/call-tool.ts');
      const tool = await lookUp(name, who);
      const result = await callTool(host, tool.name, args, who, rest);
      return viewer && masker ? masker.forPeople(hideMarkedFields(withFallbacks(tools, tool.name), result)) : result;
    },
    async openapi(options = {}) {
      checked(OPTIONS.list, options, 'tools.openapi');
      const { describeAsOpenApi } = await import('../../tools/openapi-document.ts');
      return describeAsOpenApi(await visible(options, 'tool.list'));
    },
    reload: () => asOperator('reload', reload),
    probe: (name, options = {}) =>
      asOperator('probe', async () => {
        const plan = { ...checked(OPTIONS.probe, options, 'tools.probe'), user: userOf(options) };
        return (await import('./probes.ts')).probeTool(host, (await lookUp(name, plan.user)).name, plan);
      }),
    probes: () => asOperator('probes', async () => (await import('./probes.ts')).loadProbes(host)),
  };
}
