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

/** The reader comes once there is something to read, and not to an agent without tools, whose model may take none. */
function withOwnTools(workspace: Workspace, scope: RunScope, offered: readonly Tool[]): readonly Tool[] {
  const { files, digest, needsReader } = contextEvents.of(scope.session.state);
  const own = workspace.settingsOf(scope).pinning ? [pinTool(scope, roomForPins(workspace.windowOf(scope)))] : [];
  const hasTools = offered.length + own.length > 0;
  if (needsReader || offered.some((tool) => tool.needsReader) || (hasTools && (files.length > 0 || digest)))
    own.push(readerTool(workspace, scope));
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
