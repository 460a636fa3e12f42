import { definePlugin } from '../../kernel/plugin/plugin.ts';
import { compileAt } from '../../tools/config/schema-field.ts';
import { agentKeys, configKeys, taskKeys } from './config.ts';
import { contextEvents, type TaskWithFiles } from './events.ts';
import type { Binding } from './extract.ts';
import { contextMiddleware } from './middleware.ts';
import { type Needs, Workspace } from './workspace.ts';

export const contextPlugin = definePlugin({
  name: 'context',
  config: configKeys,
  agentConfig: agentKeys,
  taskKeys,
  events: contextEvents,
  async configure({ config, agents, deployment: { source } }, needs: Needs) {
    const settings = new Map(agents.entries().map(([name, agent]) => [name, { ...config.context, ...agent.context }]));
    const bindings = new Map<string, Binding>();
    for (const [name, given] of Object.entries(config.attachments ?? {}))
      bindings.set(name, { ...given, schema: await compileAt(given.schema, source, ['attachments', name, 'schema']) });

    const { readers = {} } = config;
    return {
      provides: { readers },
      start(host) {
        const workspace = new Workspace(host, needs, settings, readers);
        return {
          middleware: contextMiddleware(workspace, bindings),
          async accept({ attachments }, task: TaskWithFiles) {
            if (!attachments?.length) return;
            const { storeAttachments } = await import('./attachments.ts');
            task.attachments = await storeAttachments(workspace, bindings, attachments, task);
          },
        };
      },
    };
  },
});
