// Runs the other frameworks' programs of coming-from.md. Temporal's needs its server, and is not run.
import { execFile } from 'node:child_process';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { chatServer, wireCall } from '../support/chat-server.ts';
import { describeWith } from '../support/needs.ts';
import { tempFolder } from '../support/stores.ts';
import { exampleWith } from './pages.ts';

const PACKAGES = process.env.FRAMEWORK_PACKAGES;
const CALL = wireCall('refund_order', { orderId: '17' }, 'call_1');

/** These programs do not stream, so they get a whole answer in either of OpenAI's protocols. */
function answerTo({ messages, input }) {
  const isDone = (messages ?? input).some(({ role, type }) => role === 'tool' || type === 'function_call_output');
  const message = { role: 'assistant', ...(isDone ? { content: 'Done.' } : { content: null, tool_calls: [CALL] }) };
  const item = isDone
    ? { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Done.', annotations: [] }] }
    : { type: 'function_call', call_id: CALL.id, ...CALL.function };
  return messages
    ? { choices: [{ index: 0, message, finish_reason: isDone ? 'stop' : 'tool_calls' }] }
    : { status: 'completed', output: [{ id: `item_${input.length}`, ...item }] };
}

describeWith('the packages in $FRAMEWORK_PACKAGES', PACKAGES, 'The program', () => {
  test.for(['ai', 'langchain', '@mastra/core'])(
    'that imports %s refunds only after its approval',
    { timeout: 240_000 },
    async (name) => {
      const { baseUrl } = await chatServer((body, response) => {
        const usage = { input_tokens: 1, output_tokens: 1 };
        response.setHeader('content-type', 'application/json');
        response.end(JSON.stringify({ id: 'answer', created_at: 0, model: body.model, usage, ...answerTo(body) }));
      });
      const lines = exampleWith(`from '${name}'`, 'js').trim().split('\n');
      const shop = "const shop = { refund: (id, key) => (console.log('Refunded', id, key), 'ok') };";
      const cwd = tempFolder();
      symlinkSync(join(PACKAGES, 'node_modules'), join(cwd, 'node_modules'));
      writeFileSync(join(cwd, 'main.mjs'), [shop, ...lines.toSpliced(-1, 0, "console.log('Approving');")].join('\n'));
      const env = {
        OPENAI_BASE_URL: baseUrl,
        OPENAI_API_KEY: 'none',
        MASTRA_OFFLINE: '1',
        MASTRA_TELEMETRY_DISABLED: '1',
      };
      const { stdout } = await promisify(execFile)(process.execPath, ['main.mjs'], { cwd, env });
      expect(stdout).toBe('Approving\nRefunded 17 call_1\n');
    },
  );
});
