import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname, isAbsolute } from 'node:path';
import { codeOf } from '../../../base/errors.ts';
import { command, type CommonOptions } from '../../../kernel/cli/command.ts';
import { failed, type Finding, ok } from '../../../kernel/cli/finding.ts';
import { print, printJson } from '../../../kernel/cli/terminal.ts';
import { ADOPT_HINT, copiedAtMs } from '../../../kernel/stores/backup/copied.ts';
import { checkStoreKey, openStore, showStore } from '../../../kernel/stores/open.ts';
import { findConfig } from '../../config/load.ts';
import type { Project } from '../../harness.ts';
import { runChecklist } from '../checklist.ts';
import { concernsOfConfig } from '../concerns.ts';
import { inCliOrder } from '../plugins.ts';
import { loadProject } from '../project.ts';

type Options = CommonOptions & { callModels?: boolean };

const CONFINED_KINDS = new Set<unknown>(['process', 'module', 'run_code']);
const OTHERS_MAY_USE = 0o077;
const MODEL_TIMEOUT_MS = 60_000;
const IS_COPY: Finding = {
  check: 'store',
  status: 'warn',
  message: 'It was restored or copied, and deletes no archive object or large artifact of the store that it came from.',
  hint: ADOPT_HINT,
};

function describeKey({ store, key }: Project): Finding {
  if (key !== undefined) return ok('key', 'from the config');
  if (process.env.LONGREIN_KEY) return ok('key', 'from LONGREIN_KEY');
  if (!isAbsolute(store)) return ok('key', 'made anew at each start');
  const file = `${store}.key`;
  if (!existsSync(file)) return ok('key', `${file} will be made at the first run`);
  if (process.platform === 'win32' || !(statSync(file).mode & OTHERS_MAY_USE)) return ok('key', file);
  return { check: 'key', status: 'warn', message: `Other users can open ${file}.`, hint: `Run \`chmod 600 ${file}\`.` };
}

/** A file that is not there yet is not made. */
async function examineStore(deployment: Project): Promise<Finding[]> {
  const { store, key, clock } = deployment;
  const shown = showStore(store);
  try {
    checkStoreKey(store, key);
    if (store === ':memory:') {
      const hint = 'Name a file or a postgres:// URL as the `store`.';
      return [{ check: 'store', status: 'warn', message: 'It is in memory, so a restart loses every run.', hint }];
    }
    if (isAbsolute(store) && !existsSync(store)) {
      let folder = dirname(store);
      while (!existsSync(folder)) folder = dirname(folder);
      accessSync(`${folder}/`, constants.W_OK);
      return [ok('store', `${shown} will be made at the first run`), describeKey(deployment)];
    }
    const { store: opened } = await openStore(store, key, clock);
    const isCopy = (await copiedAtMs(opened.database).finally(() => opened.close())) > 0;
    return [ok('store', `${shown} opens with its key`), ...(isCopy ? [IS_COPY] : []), describeKey(deployment)];
  } catch (error) {
    return [failed(String(codeOf(error)).endsWith('_key') ? 'key' : 'store', error)];
  }
}

async function examinePlugins(project: Project): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const { checks } of inCliOrder(project.plugins)) findings.push(...((await checks?.doctor?.()) ?? []));
  return findings;
}

/** Models are called only on request, since that costs money. */
async function examineModels({ routes }: Project, { callModels }: Options): Promise<Finding[]> {
  if (routes.size === 0) return [ok('models', 'none')];
  if (!callModels) return [ok('models', `${[...routes.keys()].join(', ')}: set up; --call-models tries them`)];
  const messages = [{ role: 'user', content: 'Say OK.' }] as const;
  const request = { instructions: 'Answer in one word.', messages, tools: [], settings: {} };
  return Promise.all(
    routes.values().map(({ name, model }) =>
      model.generate(request, { signal: AbortSignal.timeout(MODEL_TIMEOUT_MS), onDelta() {} }).then(
        () => ok(`model ${name}`, 'answers'),
        (error: unknown) => failed(`model ${name}`, error),
      ),
    ),
  );
}

type Examined = { findings: Finding[]; needsSandbox: boolean; production?: Finding[] };

async function examineProject(options: Options): Promise<Examined> {
  if (options.config === undefined && !findConfig('.')) {
    const [message, hint] = [
      'This folder has none, so only the machine is checked.',
      'Create one with `longrein init`.',
    ];
    return { findings: [{ check: 'config', status: 'warn', message, hint }], needsSandbox: false };
  }
  let models: Finding | undefined;
  try {
    // If it loads only without API keys, they are what is wrong, and the rest can still be checked.
    const deployment = await loadProject(options, 'models').catch((error: unknown) => {
      models = failed('models', error);
      return loadProject(options, 'store');
    });
    const { agents, workflows, tools } = deployment;
    const kinds = [...Map.groupBy(tools.all, ({ kind = 'function' }) => kind)];
    const needsSandbox = tools.all.some(({ kind }) => CONFINED_KINDS.has(kind));
    await tools.close();
    const findings = [
      ok('config', `valid; agents: ${agents.size}, workflows: ${workflows.size}`),
      ...concernsOfConfig(deployment).map((message): Finding => ({ check: 'config', status: 'warn', message })),
      ...(await examineStore(deployment)),
      ...(await examinePlugins(deployment)),
      ...(models ? [models] : await examineModels(deployment, options)),
      ok('tools', kinds.map(([kind, { length }]) => `${kind}: ${length}`).join(', ') || 'none'),
    ];
    // A store's URL that cannot be read has been reported above.
    return { findings, needsSandbox, production: await runChecklist(deployment).catch(() => undefined) };
  } catch (error) {
    return { findings: [failed('config', error)], needsSandbox: false };
  }
}

async function examineSandbox(isNeeded: boolean): Promise<Finding[]> {
  try {
    const holdings = await (await import('../../../sandbox/trial.ts')).trySandbox();
    return holdings.map(({ limit, by = 'not held', advice }) => ({
      check: `sandbox ${limit}`,
      status: advice ? 'warn' : 'ok',
      message: by,
      hint: advice,
    }));
  } catch (error) {
    return [{ ...failed('sandbox', error), status: isNeeded ? 'fail' : 'warn' }];
  }
}

function printFindings(findings: readonly Finding[]): void {
  const width = Math.max(...findings.map(({ check }) => check.length));
  for (const [index, { check, status, message, hint }] of findings.entries()) {
    print(`${status.padEnd(4)}  ${check.padEnd(width)}  ${message}`);
    if (hint && hint !== findings[index + 1]?.hint) print(`${' '.repeat(width + 8)}${hint}`);
  }
}

export const doctorCommand = command(
  'doctor',
  'check the store, the models, the services and the sandbox, and run the checklist for production',
)
  .option('--call-models', 'send each model one short request, which costs a few tokens')
  .action(async (options: Options) => {
    const project = await examineProject(options);
    const findings = [
      ok('node', process.version),
      ...project.findings,
      ...(await examineSandbox(project.needsSandbox)),
    ];
    const isWell = findings.every(({ status }) => status !== 'fail');
    process.exitCode = isWell ? 0 : 1;
    const { production = [] } = project;
    if (options.json) return printJson({ ok: isWell, findings, production });
    printFindings(findings);
    if (production.length === 0) return;
    print('\nBefore production (docs/production.md also has the steps that cannot be checked here):');
    printFindings(production);
  });
