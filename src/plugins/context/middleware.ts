import type { PromptLibrary } from '../prompts/library.ts';
import { roomForPins } from './window.ts';
import type { Middleware } from '../../kernel/runtime/middleware.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { Tool } from '../../tools/tool.ts';
import { artifactsFor, readArguments, readerTool, setAsideIfLarge } from './artifacts.ts';
import type { Binding } from './attachments.ts';
import { askWithFiles } from './files.ts';
import { fit } from './fit.ts';
import { composePrompt } from '../prompts/compose.ts';
import { pinTool, SessionVariables } from './state.ts';
import type { Workspace } from './workspace.ts';

type Given = { workspace: Workspace; library: () => PromptLibrary; bindings: ReadonlyMap<string, Binding> };

/** The reader comes once there is something to read, and not to an agent without tools, whose model may take none. */
function withOwnTools(workspace: Workspace, scope: RunScope, offered: readonly Tool[]): readonly Tool[] {
  const { files, digest, needsReader } = scope.session.state.context;
  const own = workspace.settingsOf(scope).pinning ? [pinTool(scope, roomForPins(workspace.windowOf(scope)))] : [];
  const hasTools = offered.length + own.length > 0;
  if (needsReader || (hasTools && (files.length > 0 || digest))) own.push(readerTool(workspace, scope));
  return own.length === 0 ? offered : [...offered, ...own.filter(({ name }) => !scope.services.tools.get(name))];
}

export function contextMiddleware({ workspace, library, bindings }: Given): Middleware {
  const { artifacts, host } = workspace;
  return {
    input(scope, input) {
      if (!scope.run.task.attachments) return input;
      return import('./attachments.ts')
        .then(({ readAttachments }) => readAttachments(workspace, bindings, scope))
        .then(() => input);
    },
    async plan(scope, draft) {
      const { prompt, output } = host.deployment.agents.get(scope.run.task.name) ?? {};
      const instructions = await composePrompt(library(), scope, { instructions: draft.instructions, prompt, output });
      return { ...draft, instructions };
    },
    tools: (scope, offered) => withOwnTools(workspace, scope, offered),
    fit: (scope, step, refusal) => fit(workspace, scope, step, refusal),
    ask(scope, question, next) {
      if (question.purpose !== 'step' || scope.session.state.context.attachments.length === 0) return next(question);
      return askWithFiles(artifacts, scope, question, next);
    },
    arguments: (scope, _call, tool, text) => readArguments(workspace, scope, tool, text),
    callFields(scope, call) {
      const { attachments } = scope.session.state.context;
      return {
        artifacts: artifactsFor(workspace, scope, call),
        state: new SessionVariables(scope, host.deployment),
        attachments: attachments.length > 0 ? structuredClone(attachments) : [],
      };
    },
    result: (scope, _call, tool, result) => setAsideIfLarge(workspace, scope, tool, result),
    async childEnded(scope, { sessionId }) {
      const made = (await scope.services.records.state(sessionId))?.context.runArtifacts ?? [];
      for (const artifact of made) artifacts.list(scope, artifact);
    },
    forgetSession: (session) => artifacts.store.forgetSession(session),
  };
}
