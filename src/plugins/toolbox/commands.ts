import { readFile } from 'node:fs/promises';
import type { Command } from 'commander';
import { LongreinError } from '../../base/errors.ts';
import { jsonOrText, parseJson } from '../../base/json.ts';
import type { Cli } from '../../kernel/cli/cli.ts';
import {
  command,
  type CommonOptions,
  group,
  parseCount,
  userFrom,
  type UserOptions,
  withUser,
} from '../../kernel/cli/command.ts';
import { oneLine, print, printJson, printList, remark } from '../../kernel/cli/terminal.ts';
import type { Deployment } from '../../kernel/deployment.ts';
import type { Embedder } from '../../models/embedder.ts';
import { compareTools, type ToolChanges } from '../../tools/changes.ts';
import { contractsIn, describeAsOpenApi } from '../../tools/openapi-document.ts';
import { findAdvice, findWarnings } from '../../tools/review.ts';
import { ToolSearch } from '../../tools/search/search.ts';
import type { Tool } from '../../tools/tool.ts';
import type { ToolsApi } from './api.ts';
import type { Probe } from './probes.ts';

type Members = { tools: ToolsApi };
type ToolsCli = Cli<Members, { embedder?: Embedder }>;
type Options = CommonOptions & UserOptions;
type ListOptions = Options & { search?: string[]; limit: number };

async function list(cli: ToolsCli, options: ListOptions): Promise<void> {
  const deployment = await cli.loadProject(options, 'store');
  const harness = await cli.openHarness(deployment);
  await listTools(cli, deployment, harness, options).finally(() => harness.close());
}

async function listTools(cli: ToolsCli, deployment: Deployment, harness: Members, options: ListOptions): Promise<void> {
  const as = userFrom(options);
  const probed = new Map((await harness.tools.probes()).map(({ tool, tags }) => [tool, tags]));
  const shown = as.user && new Set((await harness.tools.list(as)).map(({ name }) => name));
  const isShown = (tool: Tool): boolean => shown?.has(tool.name) ?? true;
  const search = new ToolSearch(deployment.tools, cli.provided(deployment).embedder, deployment.log);
  const chosen = options.search
    ? (await search.find(options.search.join(' '), isShown, options.limit)).map(({ tool }) => tool)
    : deployment.tools.all.filter(isShown);
  const rows = chosen.map(({ spec, effect, kind = '', permissions = [], tags = [] }) => {
    return { ...spec, effect, kind, permissions, tags: [...new Set([...tags, ...(probed.get(spec.name) ?? [])])] };
  });
  printList(rows, options, 'No tools.', {
    NAME: (tool) => tool.name,
    KIND: (tool) => tool.kind,
    EFFECT: (tool) => tool.effect,
    PERMISSIONS: (tool) => tool.permissions.join(','),
    TAGS: (tool) => tool.tags.join(','),
    DESCRIPTION: (tool) => oneLine(tool.description, 70),
  });
}

/** For each agent, what a user needs to have all its tools and their fallbacks. `null` if its tools depend on the user. */
function leastPermissions({ agents, tools }: Deployment): Record<string, string[] | null> {
  const withFallbacks = (tool: Tool | undefined): Tool[] =>
    tool ? [tool, ...withFallbacks(tools.get(tool.fallback ?? ''))] : [];
  const needs = agents.values().map(({ name, tools: own, stages }) => {
    const lists = stages ? [...stages.values()].map((stage) => stage.tools ?? own) : [own];
    if (lists.some((each) => each instanceof Function)) return [name, null] as const;
    const used = tools.select(lists.flat() as string[]).flatMap(withFallbacks);
    return [name, [...new Set(used.flatMap((tool) => tool.permissions ?? []))].sort()] as const;
  });
  return Object.fromEntries(needs);
}

async function breakingSince(file: string, tools: readonly Tool[]): Promise<ToolChanges['breaking']> {
  const bytes = await readFile(file).catch(() => undefined);
  const before = contractsIn(parseJson(new TextDecoder().decode(bytes)));
  if (before) return compareTools(before, contractsIn(describeAsOpenApi(tools)) ?? []).breaking;
  const problem = bytes ? `${file} is not a document of Longrein's tools in UTF-8.` : `${file} cannot be read.`;
  throw new LongreinError('invalid_config', problem, 'Save one with `longrein tools openapi > FILE`.');
}

type CheckOptions = CommonOptions & { strict?: boolean; against?: string };

async function check(deployment: Deployment, { json, strict, against }: CheckOptions): Promise<void> {
  const { all } = deployment.tools;
  const warnings = all.flatMap((tool) => findWarnings(tool, deployment.roles));
  const advice = all.flatMap(findAdvice);
  const permissions = leastPermissions(deployment);
  const breaking = against === undefined ? [] : await breakingSince(against, all);
  if (breaking.length > 0 || (strict && warnings.length + advice.length > 0)) process.exitCode = 1;
  if (json) return printJson({ ok: !process.exitCode, tools: all.length, breaking, warnings, advice, permissions });

  print(all.length === 1 ? '1 tool is valid.' : `${all.length} tools are valid.`);
  if (breaking.length > 0) print(`\nBreaking changes since ${against}:`);
  for (const { tool, change } of breaking) print(`  ${tool}: ${change}.`);
  for (const [title, findings] of Object.entries({ Warnings: warnings, Advice: advice })) {
    if (findings.length > 0) print(`\n${title}:`);
    for (const { tool, message } of findings) print(`  ${tool} ${message}`);
  }
  if (deployment.agents.size > 0) print('\nThe least permissions that a user of each agent needs:');
  for (const [agent, needed] of Object.entries(permissions))
    print(`  ${agent}: ${needed ? needed.join(', ') || 'none' : 'its tools depend on the user'}`);
}

type ProbeOptions = Options & { args?: unknown; calls: number; concurrency: number };

const probe = (cli: ToolsCli, names: string[], options: ProbeOptions): Promise<void> =>
  cli.withHarness(options, 'store', async ({ tools }) => {
    const { args, calls, concurrency } = options;
    const as = userFrom(options);
    const probes: Probe[] = [];
    for (const name of names.length > 0 ? names : (await tools.list(as)).map((tool) => tool.name)) {
      try {
        probes.push(await tools.probe(name, { ...as, args, calls, concurrency }));
      } catch (error) {
        if (!(error instanceof LongreinError)) throw error;
        const isSkipped = error.code === 'not_probed';
        remark(isSkipped ? error.problem : `${name}: ${error.message}`, isSkipped ? 'dim' : 'red');
        if (!isSkipped || names.length > 0) process.exitCode = 1;
      }
    }
    printList(probes, options, 'Nothing was probed.', {
      TOOL: (it) => it.tool,
      FAILED: (it) => `${it.failures}/${it.calls}`,
      P50: (it) => `${it.latencyMs.p50} ms`,
      P95: (it) => `${it.latencyMs.p95} ms`,
      CPU: (it) => `${it.cpuMsPerCall} ms`,
      MEMORY: (it) => `${it.peakMemoryMb} MB`,
      TAGS: (it) => it.tags.join(','),
    });
  });

type CallOptions = Options & { args?: unknown; session?: string; idempotencyKey?: string };

const call = (cli: ToolsCli, name: string, given: string | undefined, options: CallOptions): Promise<void> =>
  cli.withHarness(options, 'store', async ({ tools }) => {
    const { session, idempotencyKey } = options;
    const args = given === undefined ? options.args : jsonOrText(given);
    try {
      const result = await tools.call(name, args, { ...userFrom(options), session, idempotencyKey });
      if (typeof result === 'string' && !options.json) print(result);
      else printJson(result ?? null);
    } catch (error) {
      if (!(error instanceof LongreinError) || error.code !== 'call_waiting') throw error;
      remark(error.message, 'yellow');
      process.exitCode = 3;
    }
  });

const toolsCommand = (cli: ToolsCli): Command =>
  group('tools', 'list, check, measure and call tools', [
    withUser(command('list', 'list the tools'), 'only those that this user may call')
      .option('--search <words...>', 'only those that a search finds, best first')
      .option('--limit <count>', 'how many a search gives', parseCount, 10)
      .action(list.bind(undefined, cli)),
    command('check', 'check the tools, advise on them, and print the permissions that each agent needs')
      .option('--strict', 'exit with 1 if there is a warning or advice')
      .option('--against <file>', 'exit with 1 if a tool breaks this earlier output of `tools openapi`')
      .action((options: CommonOptions) => cli.withProject(options, (deployment) => check(deployment, options))),
    withUser(command('probe [tools...]', 'measure reads by calling them, and store their tags'), 'call as this user')
      .option('--args <json>', "the arguments; by default the tool's examples", jsonOrText)
      .option('--calls <count>', 'how many calls', parseCount, 20)
      .option('--concurrency <count>', 'how many at once', parseCount, 1)
      .action(probe.bind(undefined, cli)),
    withUser(command('call <tool> [json]', 'call one tool, as an agent would'), 'call as this user')
      .option('--args <json>', 'the arguments, if they do not follow the name', jsonOrText)
      .option('--session <name>', 'within this session')
      .option('--idempotency-key <key>', 'the same key gives the same call')
      .action(call.bind(undefined, cli)),
    command('openapi', 'print all tools as an OpenAPI 3.1 document').action((options: CommonOptions) =>
      cli.withProject(options, ({ tools }) => printJson(describeAsOpenApi(tools.all))),
    ),
  ]);

export const commands = (cli: ToolsCli): Command[] => [toolsCommand(cli)];
