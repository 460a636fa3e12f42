import type { AcceptedTask } from '../../kernel/runtime/events.ts';
import { defineEvents } from '../../kernel/runtime/fold/plugin-events.ts';

export type PromptedTask = AcceptedTask & { scenario?: string; sessionPrompt?: string };

/** The prompts that the run begins with and keeps. `global` is there when it differs from the session's last. */
export type PromptEvent = { type: 'prompts.chosen'; versions: Record<string, number>; global?: string };

export type PromptState = {
  globalPrompt: string;
  promptVersions: Map<string, number>;
  scenario?: string;
  sessionPrompt: string;
};

export const promptEvents = defineEvents<PromptEvent, PromptState>({
  name: 'prompts',
  version: 2,
  initial: () => ({ globalPrompt: '', promptVersions: new Map(), sessionPrompt: '' }),
  runFields: ['promptVersions'],
  reducers: {
    'prompts.chosen'(own, { global, versions }) {
      own.globalPrompt = global ?? own.globalPrompt;
      for (const [name, version] of Object.entries(versions)) own.promptVersions.set(name, version);
    },
    'run.started': ({ promptVersions }) => promptVersions.clear(),
    'run.prepared'(own, _event, { run }) {
      const task: PromptedTask | undefined = run?.task;
      own.sessionPrompt = task?.sessionPrompt ?? own.sessionPrompt;
      if (task && !task.followUp && !task.afterHold) own.scenario = task.scenario;
    },
  },
  details: {
    'prompts.chosen': ({ versions }) =>
      Object.entries(versions)
        .map(([name, version]) => `${name} v${version}`)
        .join(', '),
  },
});
