// Code mode: the model writes a short program that calls its tools. It is run as a workflow that the model wrote.
import * as field from '../../base/config/fields.ts';
import { configError } from '../../base/config/source.ts';
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import type { Masker } from '../masking/masker.ts';
import { RUN_PROGRAM } from './limits.ts';

export const codePlugin = definePlugin({
  name: 'code',
  agentConfig: {
    /** Offers `run_program`, with which the model calls its tools from a JavaScript program and so needs fewer steps. */
    code: field.flag.optional(),
  },
  async configure({ agents, deployment }, { masker }: { masker?: Masker }) {
    const coders = new Set(agents.keys().filter((name) => agents.get(name)?.code));
    const [first] = coders;
    if (first === undefined) return {};
    if (deployment.tools.find(RUN_PROGRAM)) {
      const problem = `agents.${first}.code offers "${RUN_PROGRAM}", and a tool has that name already.`;
      throw configError(deployment.source, ['agents', first, 'code'], problem, 'Rename that tool.');
    }
    const { codeMiddleware } = await import('./middleware.ts');
    return { start: () => ({ middleware: codeMiddleware(coders, masker) }) };
  },
});
