import type { OutputSchema } from '../../kernel/agents/think.ts';
import type { Artifacts } from '../../base/artifact.ts';
import { configError, type Path, showPath, type Source } from '../../base/config/source.ts';
import { GLOBAL, isPromptName, type PromptLibrary } from '../prompts/library.ts';
import type { ContextSettings } from './settings.ts';
import { messageOf } from '../../base/errors.ts';
import type { Attachment } from './events.ts';
import { type CompiledSchema, compileSchema, type Schema } from '../../tools/schema.ts';
import { type ArtifactsApi, artifactsApi } from '../artifacts/api.ts';
import type { AttachmentRule, Binding } from './attachments.ts';
import { agentKeys, configKeys, type TaskAttachment, taskKeys } from './config.ts';
import { contextMiddleware } from './middleware.ts';
import { type PromptsApi, promptsApi } from '../prompts/api.ts';
import {
  NAME_HINT,
  openLibrary,
  type PromptsConfig,
  readSources,
  refuseFileName,
  requireScenario,
} from '../prompts/compose.ts';
import type { SessionVariables } from './state.ts';
import { restoreValues, Workspace } from './workspace.ts';
import { defineFeature } from '../../kernel/plugin/plugin.ts';

declare module '../../app/config/config.ts' {
  interface Config<A, W> {
    /** How a history is kept within the model's window. */
    context?: ContextSettings;
    /** The prompts' folder, or that and more. */
    prompts?: string | PromptsConfig;
    /** Kinds of document that a task's attachment can name as its `schema`. */
    attachments?: Record<
      string,
      {
        /** The fields that a model reads from the document. */
        schema: Schema;
        /** Tells it how to read them. */
        instructions?: string;
        /** Checks the fields, and can refuse the task. */
        rule?: AttachmentRule;
      }
    >;
  }
}

declare module '../../kernel/deployment.ts' {
  interface Deployment {
    promptFolder?: string;
  }
}

declare module '../../kernel/agents/config.ts' {
  interface AgentConfig {
    /** The name of a versioned prompt, which comes before `instructions`. */
    prompt?: string;
    /** The final answer must fit it, and is `run.output`. */
    outputSchema?: Schema;
    /** Laid over the config's. */
    context?: ContextSettings;
  }
}

declare module '../../kernel/agents/agent.ts' {
  interface Agent {
    prompt?: string;
    output?: OutputSchema;
  }
}

declare module '../../kernel/runtime/run.ts' {
  interface Task<Agent, Workflow> {
    /** Adds that scenario's prompt for this run. */
    scenario?: string;
    /** Holds for the session until a task gives another. `''` removes it. */
    sessionPrompt?: string;
    attachments?: readonly TaskAttachment[];
  }
}

declare module '../../kernel/runtime/events.ts' {
  interface AcceptedTask {
    scenario?: string;
    sessionPrompt?: string;
    attachments?: Attachment[];
  }
}

declare module '../../tools/tool.ts' {
  interface CallContext {
    readonly artifacts: Artifacts;
    readonly state: SessionVariables;
    /** The session's latest 100 attachments, oldest first. */
    readonly attachments: readonly Attachment[];
  }
}

declare module '../../kernel/api/harness.ts' {
  interface Harness<A, W> {
    readonly prompts: PromptsApi;
    readonly artifacts: ArtifactsApi;
  }
}

function compile(schema: Schema, source: Source, path: Path): Promise<CompiledSchema> {
  return compileSchema(schema).catch((error: unknown) => {
    throw configError(source, path, `${showPath(path)} is wrong: ${messageOf(error)}.`, 'Mend the schema.');
  });
}

function checkPrompt(
  agent: string,
  {
    prompt,
    instructions,
    stages = {},
  }: { prompt?: string; instructions?: unknown; stages?: Record<string, { instructions?: unknown }> },
  source: Source,
): void {
  const asPrompt = `Move the file to prompts/${agent}.md. Then set \`prompts: prompts\`, and \`prompt: ${agent}\` on the agent.`;
  refuseFileName(instructions, source, ['agents', agent, 'instructions'], asPrompt);
  for (const [name, stage] of Object.entries(stages))
    refuseFileName(stage.instructions, source, ['agents', agent, 'stages', name, 'instructions'], 'Paste it here.');
  const hint = 'Give it `instructions`, or the name of a versioned `prompt`.';
  if (prompt === undefined && instructions === undefined)
    throw configError(source, ['agents', agent], `agents.${agent}.instructions is missing.`, hint);
  if (prompt === undefined || (isPromptName(prompt) && prompt !== GLOBAL && !prompt.endsWith('.md'))) return;
  const problem = `agents.${agent}.prompt is not the name of a prompt.`;
  throw configError(source, ['agents', agent, 'prompt'], problem, `Name its file without .md. ${NAME_HINT}`);
}

export const context = defineFeature({
  configKeys,
  agentKeys,
  taskKeys,
  async configure({ config, agents, deployment, source }) {
    const restore: OutputSchema['restore'] = (scope, value) => restoreValues(deployment, scope, value);
    const settings = new Map<string, ContextSettings>();
    for (const [name, agent] of agents) {
      checkPrompt(name, agent, source);
      settings.set(name, { ...config.context, ...agent.context });
      const output =
        agent.outputSchema && (await compile(agent.outputSchema, source, ['agents', name, 'outputSchema']));
      Object.assign(deployment.agents.get(name) ?? {}, {
        prompt: agent.prompt,
        output: output && { ...output, restore },
      });
    }
    const bindings = new Map<string, Binding>();
    for (const [name, given] of Object.entries(config.attachments ?? {}))
      bindings.set(name, { ...given, schema: await compile(given.schema, source, ['attachments', name, 'schema']) });
    const sources = await readSources(config.prompts ?? {}, source);
    deployment.promptFolder = sources.folder;

    return (host) => {
      const workspace = new Workspace(host, settings);
      let opened: PromptLibrary | undefined;
      const library = (): PromptLibrary => (opened ??= openLibrary(host, sources));
      return {
        layer: contextMiddleware({ workspace, library, bindings }),
        async accept({ scenario, sessionPrompt, attachments }, task) {
          if (scenario !== undefined) await requireScenario(library(), (task.scenario = scenario));
          if (sessionPrompt !== undefined) task.sessionPrompt = sessionPrompt;
          if (!attachments?.length) return;
          const { storeAttachments } = await import('./attachments.ts');
          task.attachments = await storeAttachments(workspace, bindings, attachments, task);
        },
        api: (viewer) => ({ prompts: promptsApi(host, library, viewer), artifacts: artifactsApi(workspace, viewer) }),
      };
    };
  },
});
