import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { isModule } from '../../../base/config/files.ts';
import { LongreinError } from '../../../base/errors.ts';
import { command, type CommonOptions } from '../../../kernel/cli/command.ts';
import { print, printJson } from '../../../kernel/cli/terminal.ts';
import { baseUrlOf, type Vendor, VENDORS } from '../../../models/vendors.ts';
import { findConfig } from '../../config/load.ts';
import { loadDotEnv } from '../project.ts';

const OLLAMA_TIMEOUT_MS = 1500;
const INSTRUCTIONS = 'You are a helpful assistant. Answer briefly.';

type Choice = { model: string; found: string; todo?: string };

async function askOllama(): Promise<Choice | undefined> {
  try {
    const reply = await fetch(`${baseUrlOf(VENDORS.ollama)}/models`, {
      signal: AbortSignal.timeout(OLLAMA_TIMEOUT_MS),
    });
    const { data } = (await reply.json()) as { data: { id: string }[] | null };
    const installed = data?.find(({ id }) => !id.includes('embed'))?.id;
    const model = installed ?? VENDORS.ollama.starterModel;
    return { model: `ollama/${model}`, found: 'Found Ollama.', todo: installed ? undefined : `ollama pull ${model}` };
  } catch {
    return undefined;
  }
}

async function chooseModel(): Promise<Choice> {
  const keyed = Object.entries<Vendor>(VENDORS).filter(([, vendor]) => vendor.keyVariable);
  for (const [name, { keyVariable, otherKeyVariable, starterModel }] of keyed) {
    const found = [keyVariable, otherKeyVariable].find((variable) => variable && process.env[variable]);
    if (found) return { model: `${name}/${starterModel}`, found: `Found ${found}.` };
  }
  return (
    (await askOllama()) ?? {
      model: `openai/${VENDORS.openai.starterModel}`,
      found: `Found no Ollama and none of ${[...new Set(keyed.map(([, vendor]) => vendor.keyVariable))].join(', ')}.`,
      todo: 'export OPENAI_API_KEY=…',
    }
  );
}

const yamlConfig = (model: string): string => `models:
  main: ${JSON.stringify(model)}

# Tools are written with defineTool. List their module here, and their names under the agent.
# tools:
#   - ./tools.ts

agents:
  assistant:
    model: main
    instructions: ${INSTRUCTIONS}
`;

const typeScriptConfig = (model: string): string => `import { defineConfig, defineTool } from 'longrein';

const currentTime = defineTool({
  name: 'current_time',
  description: 'The current date and time, in UTC.',
  inputSchema: { type: 'object', properties: {} },
  effect: 'read',
  execute: () => new Date().toISOString(),
});

export default defineConfig({
  models: { main: ${JSON.stringify(model)} },
  tools: [currentTime],
  agents: {
    assistant: { model: 'main', instructions: '${INSTRUCTIONS}', tools: ['current_time'] },
  },
});
`;

async function init(options: CommonOptions & { ts?: boolean; model?: string }): Promise<void> {
  // Node reads a .ts file as CommonJS where package.json says so; .mts is a module anywhere.
  const file = options.config ?? (options.ts ? 'longrein.config.mts' : 'longrein.yaml');
  const existing = existsSync(file) ? file : options.config === undefined && findConfig('.');
  if (existing)
    throw new LongreinError(
      'config_exists',
      `${existing} exists already.`,
      'Edit it, or name a new file with --config.',
    );
  loadDotEnv(dirname(file));
  const { model, found, todo } = options.model ? { model: options.model, found: '' } : await chooseModel();
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, isModule(file) ? typeScriptConfig(model) : yamlConfig(model), { flag: 'wx' });
  if (options.json) return printJson({ file, model });
  const next = `npx longrein run ${options.config ? `--config ${file} ` : ''}"Hello"`;
  print(`${found} Wrote ${file} with the model ${model}. Next:\n\n${todo ? `  ${todo}\n` : ''}  ${next}`.trimStart());
}

export const initCommand = command('init', 'write a first config, for a model that this machine can reach')
  .option('--ts', 'write it in TypeScript, with a tool')
  .option('--model <vendor/model>', 'use this model')
  .action(init);
