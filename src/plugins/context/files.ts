// Attachments are stored once, and joined to their messages only on the way to a model.
import type { OpenedArtifact } from '../../base/artifact.ts';
import type { FilePart, Message } from '../../base/messages/message.ts';
import type { Answer, Question } from '../../kernel/runtime/middleware.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { contextEvents } from './events.ts';
import type { Workspace } from './workspace.ts';

// Adapters know a history by its array, so each has one twin that grows with it.
const twins = new WeakMap<readonly Message[], Message[]>();

export const filePartOf = ({ name, mediaType, data }: OpenedArtifact): FilePart => ({
  name,
  mediaType,
  data: Buffer.from(data).toString('base64'),
});

async function join(workspace: Workspace, scope: RunScope, message: Message): Promise<Message> {
  if (message.role !== 'user' || !message.attachments) return message;
  const files: FilePart[] = [];
  let { content } = message;
  for (const { id } of message.attachments.filter((file) => workspace.sendsAsFile(file))) {
    if (contextEvents.of(scope.session.state).withheldFiles.has(id)) content += `\n[${id} could not be sent to you.]`;
    else files.push(filePartOf(await workspace.artifacts.get(scope, id)));
  }
  return { ...message, content, ...(files.length > 0 && { files }) };
}

export async function askWithFiles(
  workspace: Workspace,
  scope: RunScope,
  question: Question,
  next: (question: Question) => Promise<Answer>,
): Promise<Answer> {
  const { messages } = question.request;
  const twin = twins.get(messages) ?? [];
  twins.set(messages, twin);
  for (const message of messages.slice(twin.length)) twin.push(await join(workspace, scope, message));
  return next({ ...question, request: { ...question.request, messages: twin } });
}
