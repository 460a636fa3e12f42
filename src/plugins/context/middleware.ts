import type { RunScope, Middleware } from '../../kernel/runtime/scope.ts';
import type { Tool } from '../../tools/tool.ts';
import { readArguments, readerTool, setAsideIfLarge } from './artifacts.ts';
import { contextEvents, attachmentsOf } from './events.ts';
import type { Binding } from './extract.ts';
import { askWithFiles } from './files.ts';
import { fit } from './fit.ts';
import { pinTool, Variables } from './state.ts';
import { roomForPins } from './window.ts';
import type { Workspace } from './workspace.ts';

/**
 * The reader is there from the first request, since adding it later would void the provider's cache of all that came
 * before. An agent without tools gets it only if it must, because its model may take none. Nor may it be
 * a way out for a model that has to call a tool.
 */
function withOwnTools(workspace: Workspace, scope: RunScope, offered: readonly Tool[]): readonly Tool[] {
  const { files, digest, needsReader } = contextEvents.of(scope.session.state);
  const own = workspace.settingsOf(scope).pinning ? [pinTool(scope, roomForPins(workspace.windowOf(scope)))] : [];
  const mustCall = workspace.host.deployment.agents.get(scope.run.task.name)?.settings.toolChoice === 'required';
  const isDue = !mustCall || files.length > 0 || digest !== undefined;
  if (needsReader || (isDue && offered.length + own.length > 0)) own.push(readerTool(workspace, scope));
  return own.length === 0 ? offered : [...offered, ...own.filter(({ name }) => !scope.services.tools.get(name))];
}

export function contextMiddleware(workspace: Workspace, bindings: ReadonlyMap<string, Binding>): Middleware {
  return {
    input(scope, input, task) {
      if (attachmentsOf(task).length === 0) return input;
      return import('./attachments.ts')
        .then(({ readAttachments }) => readAttachments(workspace, bindings, scope, attachmentsOf(task)))
        .then(() => input);
    },
    files: ({ session }) =>
      contextEvents
        .of(session.state)
        .attachments.slice(-10)
        .map(({ id, name, mediaType, bytes }) => ({ id, name, mediaType, bytes })),
    tools: (scope, offered) => withOwnTools(workspace, scope, offered),
    fit: (scope, step, refusal) => fit(workspace, scope, step, refusal),
    ask(scope, question, next) {
      if (question.purpose !== 'step' || contextEvents.of(scope.session.state).attachments.length === 0)
        return next(question);
      return askWithFiles(workspace, scope, question, next);
    },
    arguments: (scope, _call, tool, text) => readArguments(workspace, scope, tool, text),
    callFields(scope, call) {
      const { attachments } = contextEvents.of(scope.session.state);
      return {
        state: new Variables(scope, call),
        attachments: attachments.length > 0 ? structuredClone(attachments) : [],
      };
    },
    result: (scope, call, tool, result) => (call.parent ? result : setAsideIfLarge(workspace, scope, tool, result)),
  };
}
