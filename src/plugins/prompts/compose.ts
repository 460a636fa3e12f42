// The prompt layers of a run.
import { existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { configError, type Path, showPath, type Source } from '../../base/config/source.ts';
import { LongreinError } from '../../base/errors.ts';
import { section, trustedSection } from '../../base/sections.ts';
import { suggest } from '../../base/spelling.ts';
import { describeFormat } from '../../kernel/agents/output.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { Actor } from '../../kernel/runtime/audit-entry.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import type { CompiledSchema } from '../../tools/schema.ts';
import type { PromptsConfig } from './config.ts';
import { promptEvents, type PromptedTask } from './events.ts';
import { GLOBAL, isPromptName, PromptLibrary, type PromptSources, readGlobalFile } from './library.ts';
import type { Release } from './release.ts';
import { PromptStore } from './store.ts';
import { OF_TENANT, suffixOf } from './tenants.ts';

const SCENARIOS = 'scenarios/';

export const NAME_HINT = 'Use up to 80 letters, digits, spaces, dots, _ and -, after scenarios/ for a scenario.';

/** The model would be sent the file's name, and would work without the rules that are in it. */
export function refuseFileName(text: unknown, source: Source, path: Path, hint: string): void {
  if (typeof text !== 'string' || !/^[\w./\\~:@-]+\.(md|txt)$/i.test(text.trim())) return;
  throw configError(source, path, `${showPath(path)} takes the text itself, and not the name of a file.`, hint);
}

export async function readSources(config: PromptsConfig, source: Source): Promise<PromptSources> {
  const folder = config.folder && resolve(source.folder, config.folder);
  if (folder && !statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    throw configError(
      source,
      ['prompts', 'folder'],
      `there is no folder ${folder}.`,
      'A relative path starts at the config file.',
    );
  const inline = new Map(Object.entries(config.scenarios ?? {}).map(([name, text]) => [SCENARIOS + name, text]));
  const stray = inline.keys().find((name) => !isPromptName(name));
  if (stray) throw configError(source, ['prompts', 'scenarios'], `"${stray}" cannot be a prompt's name.`, NAME_HINT);

  refuseFileName(config.global, source, ['prompts', 'global'], 'Write `global: { file: PATH }`.');
  for (const [name, text] of Object.entries(config.scenarios ?? {}))
    refuseFileName(text, source, ['prompts', 'scenarios', name], 'Put the file in scenarios/ of the `prompts` folder.');

  if (typeof config.global === 'string') return { folder, inline, global: { text: config.global } };
  const usual = folder && join(folder, `${GLOBAL}.md`);
  const file = config.global ? resolve(source.folder, config.global.file) : usual && existsSync(usual) && usual;
  return { folder, inline, global: file ? { file, text: await readGlobalFile(file) } : undefined };
}

export type ChangeKind = 'change' | 'promote' | 'rollback';

export function recordChange(
  host: Host,
  who: Actor,
  name: string,
  { stable, canary }: Release,
  kind: ChangeKind = 'change',
): Promise<void> {
  const reason = canary && `version ${canary.version} is a canary for a share of ${canary.share}`;
  const entry = { who, action: `prompt.${kind}`, object: `${name}@${stable}`, verdict: 'done', reason };
  return recordAudit(host.runtime.services, entry, 'system');
}

export function openLibrary(host: Host, sources: PromptSources): PromptLibrary {
  const { journal, clock, log } = host.runtime.services;
  const store = new PromptStore(host.database, journal.keyring, journal.copies);
  return new PromptLibrary(sources, {
    store,
    clock,
    log,
    isSuperseded: async () => host.deployment.isSuperseded?.(),
    changed: (name, release) => recordChange(host, 'system', name, release),
  });
}

export async function requireScenario(library: PromptLibrary, scenario: string, suffix: string): Promise<void> {
  if ((await library.release(SCENARIOS + scenario)) ?? (await library.release(SCENARIOS + scenario, suffix))) return;
  const known = (await library.names(suffix)).flatMap((name) =>
    name.startsWith(SCENARIOS) ? [name.slice(SCENARIOS.length)] : [],
  );
  const hint =
    known.length > 0 ? suggest(scenario, known) : 'Add it under `prompts.scenarios`, or as a file in scenarios/.';
  throw new LongreinError('invalid_task', `There is no usable scenario "${scenario.slice(0, 100)}".`, hint);
}

/** The tenant's own version, or else the shared one. `key` is its name in the run's record. */
async function chooseOne(library: PromptLibrary, scope: RunScope, name: string) {
  const { id, state } = scope.session;
  const { promptVersions: kept } = promptEvents.of(state);
  const suffix = suffixOf(scope.services.addresses, scope.run.task.user);
  const key = name + OF_TENANT;
  const own = suffix && !kept.has(name) && (await library.choose(name, id, kept.get(key), suffix));
  if (own) return { ...own, key };
  const shared = await library.choose(name, id, kept.get(name));
  if (!shared) throw reportMissing(scope, name);
  return { ...shared, key: name };
}

/** Each layer's text. A plan that is made again within a run gets the versions that the run began with. */
async function choose(library: PromptLibrary, scope: RunScope, names: (string | undefined)[]) {
  const { globalPrompt, promptVersions } = promptEvents.of(scope.session.state);
  const global = scope.run.prepared ? globalPrompt : ((await library.global()) ?? '');
  const versions: [string, number][] = [];
  const texts: (string | undefined)[] = [];
  for (const name of names) {
    const chosen = name === undefined ? undefined : await chooseOne(library, scope, name);
    texts.push(chosen?.text);
    if (chosen && !promptVersions.has(chosen.key)) versions.push([chosen.key, chosen.version]);
  }
  const changed = global === globalPrompt ? undefined : global;
  if (versions.length > 0 || changed !== undefined)
    promptEvents.append(scope, { type: 'prompts.chosen', versions: Object.fromEntries(versions), global: changed });
  return [global, ...texts];
}

function reportMissing(scope: RunScope, name: string): LongreinError {
  const message = `The prompt "${name}" has no usable version, so the agent does not run.`;
  scope.services.log({ level: 'error', code: 'prompt_missing', message, runId: scope.context.id, alert: true });
  return new LongreinError(
    'prompt_missing',
    message,
    `Write ${name}.md in the \`prompts\` folder or publish it, then resume the run.`,
  );
}

export type OwnLayers = { instructions: string; prompt: string | undefined; output: CompiledSchema | undefined };

/** The system message, from what changes least to what changes most. With no other layer it is the agent's text alone. */
export async function composePrompt(library: PromptLibrary, scope: RunScope, agent: OwnLayers) {
  const task: PromptedTask = scope.run.task;
  const earlier = promptEvents.of(scope.session.state);
  const scenario = task.followUp ? earlier.scenario : task.scenario;
  const sessionPrompt = task.sessionPrompt ?? earlier.sessionPrompt;
  const [global, versioned, ofScenario] = await choose(library, scope, [
    agent.prompt,
    scenario && SCENARIOS + scenario,
  ]);
  const own = [versioned, agent.instructions.trim() && agent.instructions].filter(Boolean).join('\n\n');
  const layers = [global, versioned, ofScenario].flatMap((text) => text || []);
  if (!global && !ofScenario && !sessionPrompt && !agent.output)
    return { instructions: versioned ? own : agent.instructions, layers };
  const instructions = [
    global && trustedSection('global_rules', global),
    own && section('agent_instructions', own),
    agent.output && section('output_format', describeFormat(agent.output)),
    ofScenario && section('scenario', ofScenario),
    sessionPrompt && section('session', sessionPrompt),
    (ofScenario || sessionPrompt || global) && 'Where these sections disagree, the earlier one holds.',
  ]
    .filter(Boolean)
    .join('\n\n');
  return { instructions, layers };
}
