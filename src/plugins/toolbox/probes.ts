import { LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import { callTool } from '../../kernel/api/call-tool.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { sql } from '../../kernel/stores/sql.ts';
import { sampleOf } from '../../tools/example.ts';
import { measure, type Measurement } from '../../tools/measure.ts';
import type { ToolRegistry } from '../../tools/registry.ts';

export type Probe = Measurement & { tool: string; probedAtMs: number };

export type ProbePlan = { user: User; args?: unknown; calls?: number; concurrency?: number };

export async function loadProbes({ database }: Host): Promise<Probe[]> {
  const rows = await database.query<{ report: string }>(sql`SELECT report FROM longrein_tool_probes ORDER BY tool`);
  return rows.map(({ report }) => JSON.parse(report) as Probe);
}

const recent = new WeakMap<Host, { probes: Promise<Probe[]>; untilMs: number }>();
const RECENT_MS = 60_000;

/** Another process may have probed, so the store is read again now and then. A call never fails for want of tags. */
export async function probedTags(host: Host, name: string): Promise<readonly string[]> {
  const nowMs = host.deployment.clock.nowMs();
  let known = recent.get(host);
  if (!known || known.untilMs <= nowMs)
    recent.set(host, (known = { probes: loadProbes(host).catch(() => []), untilMs: nowMs + RECENT_MS }));
  return (await known.probes).find(({ tool }) => tool === name)?.tags ?? [];
}

function requireHarmless(tools: ToolRegistry, name: string): void {
  for (let tool = tools.get(name); tool; tool = tools.get(tool.fallback ?? '')) {
    if (tool.effect === 'read' && !tool.approval) continue;
    const who = tool.name === name ? 'it' : `its fallback ${tool.name}`;
    const problem = `${name} is not probed, since ${who} ${tool.effect === 'read' ? 'needs approval' : 'is not a read'}.`;
    throw new LongreinError('not_probed', problem, 'A probe calls a tool many times, so it only runs plain reads.');
  }
}

/** Each call goes through the call pipeline as that user, and is journaled like any other. */
export async function probeTool(host: Host, name: string, plan: ProbePlan): Promise<Probe> {
  const { tools, clock } = host.deployment;
  const { user, args, calls = 20, concurrency = 1 } = plan;
  const { spec, examples = [], traffic } = tools.get(name) ?? {};
  const samples = args === undefined ? (examples.length > 0 ? examples : [sampleOf(spec?.inputSchema ?? {})]) : [args];
  async function call(index: number): Promise<unknown> {
    // Before every call, since the tool may be loaded anew meanwhile.
    requireHarmless(tools, name);
    return callTool(host, name, samples[index % samples.length], user);
  }
  const run = (): Promise<Measurement> => measure(call, { calls, concurrency });
  const { pinned } = host.runtime.services.workerRegistry;
  pinned.add(name);
  const measured = await (traffic?.withoutCache(run) ?? run()).finally(() => pinned.delete(name));
  const probe = { tool: name, ...measured, probedAtMs: clock.nowMs() };
  await host.database.query(sql`
    INSERT INTO longrein_tool_probes (tool, probed_at, report) VALUES (${name}, ${probe.probedAtMs}, ${JSON.stringify(probe)})
    ON CONFLICT (tool) DO UPDATE SET probed_at = excluded.probed_at, report = excluded.report`);
  recent.delete(host);
  return probe;
}
