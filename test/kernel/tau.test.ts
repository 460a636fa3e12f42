import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { defineTool, ToolError } from 'longrein';
import { expect, test } from 'vitest';
import { chatServer, streamOf } from '../support/chat-server.ts';
import { openTestHarness, withoutAdvice } from '../support/harness.ts';
import { dataPath, describeWithData, readJsonLines } from '../support/needs.ts';
import { newSqlite } from '../support/stores.ts';

const LIFTED = Object.fromEntries(
  ['steps', 'time', 'toolCalls', 'toolCallsPerMinute', 'repeats'].map((name) => [name, Infinity]),
);
const THINK = {
  name: 'think',
  description: 'Think.',
  parameters: { type: 'object', properties: { thought: { type: 'string' } } },
};
const READS = /^(get|find|list|search|calculate|think)/;
// Longrein steps in where the recorded model books the same flight twice, and where it writes a call as text.
const DEPARTS = { airline: ['airline-gpt-4o-0-3'], retail: ['retail-grok-3-55-0'], telecom: [] };
const END = 'End of the recording.';

/** Ids are left out, since Longrein numbers calls itself, and so is its advice after a failed call. */
const shapeOf = ({ role, content, tool_calls: calls = [] }) => [
  role,
  withoutAdvice(content || (role === 'tool' ? '(empty)' : '')),
  calls.map((call) => [call.function.name, call.function.arguments]),
];

function isPaired(messages) {
  const ids = messages.flatMap((message) => message.tool_calls ?? []).map((call) => call.id);
  const answered = messages.flatMap((message) => message.tool_call_id ?? []);
  return new Set(ids).size === ids.length && isDeepStrictEqual(ids, answered);
}

describeWithData('tau', 'recorded support conversations', () => {
  test.each(['airline', 'retail', 'telecom'])(
    'of the %s domain replay with their whole history in every request',
    { timeout: 300_000 },
    async (domain) => {
      const conversations = readJsonLines('tau/conversations.jsonl.gz').filter((each) => each.domain === domain);
      const policyOf = (path) => readFileSync(dataPath(`tau/${path}`), 'utf8');
      const faults = [];
      let current;
      let longestRequest;

      const server = await chatServer(({ messages: [system, ...history] }) => {
        const recorded = current.messages.slice(0, history.length);
        const at = history.findIndex(
          (message, index) => !isDeepStrictEqual(shapeOf(message), shapeOf(recorded[index] ?? {})),
        );
        if (at >= 0 || !isPaired(history) || system.content !== current.instructions)
          faults.push({ id: current.id, sent: history[at], recorded: recorded[at] });
        longestRequest = history.length;
        return streamOf(current.messages[history.length] ?? { content: END });
      });
      const specs = [
        ...JSON.parse(readFileSync(dataPath(`tau/tools/${domain}.json`), 'utf8')).map((tool) => tool.function),
        THINK,
      ];
      const tools = specs.map(({ name, description, parameters }) =>
        defineTool({
          name,
          description,
          inputSchema: parameters,
          effect: READS.test(name) ? 'read' : 'write',
          execute(_, { callId }) {
            const { content } = current.messages.filter((message) => message.role === 'tool')[
              Number(callId.slice('call_'.length)) - 1
            ];
            if (content.startsWith('Error')) throw new ToolError(content);
            return content;
          },
        }),
      );
      const { harness } = await openTestHarness({
        store: await newSqlite(),
        limits: LIFTED,
        models: { main: { ...server.model, contextWindow: 1_000_000 } },
        tools,
        agents: { main: { model: 'main', instructions: () => current.instructions, tools: ['*'] } },
      });

      for (const conversation of conversations) {
        current = { ...conversation, instructions: policyOf(conversation.policy) };
        const { id: session, messages } = conversation;
        if (messages[0].role === 'assistant') await harness.sessions.import({ session, messages: [messages[0]] });
        for (const { content } of messages.filter((message) => message.role === 'user')) {
          const run = await harness.execute({ session, input: content });
          if (run.status !== 'completed') faults.push({ id: session, status: run.status, error: run.error });
        }
        if (longestRequest !== messages.length)
          faults.push({ id: session, reached: longestRequest, of: messages.length });
      }
      expect(conversations.length).toBeGreaterThan(0);
      expect([...new Set(faults.map(({ id }) => id))], JSON.stringify(faults[0])).toEqual(DEPARTS[domain]);
    },
  );
});
