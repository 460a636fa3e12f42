import { onTestFinished, vi } from 'vitest';
import * as z from 'zod';
import { deploy, openHarness } from '../../src/app/harness.ts';
import { type Clock, systemClock } from '../../src/base/clock.ts';
import { defineTool, type LogEntry } from '../../src/index.ts';
import { type Script, scriptedModel } from '../../src/testing/index.ts';
import { TEST_KEY } from './stores.ts';

/** A script makes its ids up, and does not ask again for a call that is sent back. */
export const AS_SCRIPTED = { fromNowhere: false, tooEarly: false };

/** A harness that is closed when the test ends. Its log is kept, not printed. */
export async function openTestHarness(config: object, clock: Clock = systemClock) {
  const logged: LogEntry[] = [];
  const log = (entry: LogEntry) => logged.push(entry);
  const full = { store: ':memory:', key: TEST_KEY, log, provenance: AS_SCRIPTED, ...config };
  const harness = await openHarness(await deploy(full, { clock }));
  onTestFinished(() => ('until' in clock ? clock.until(harness.close()) : harness.close()));
  return { harness, logged };
}

/** One agent, `main`, with a scripted model and all the tools given. */
export async function openAgent(script: Script, { tools = [], agent = {}, clock = systemClock, ...config } = {}) {
  const model = scriptedModel(script);
  const main = { model: 'scripted', instructions: 'Help.', tools: tools.length > 0 ? ['*'] : [], ...agent };
  const opened = await openTestHarness({ models: { scripted: model }, tools, agents: { main }, ...config }, clock);
  return { ...opened, model };
}

/** A tool that takes an optional `id`. Its `execute` is a spy. */
export function testTool(name: string, effect: string, execute = () => 'done', more = {}) {
  const inputSchema = z.object({ id: z.string().optional() });
  return defineTool({ name, description: name, inputSchema, effect, execute: vi.fn(execute), ...more });
}

export const calling = (...calls: (string | [string, unknown])[]) => ({
  calls: calls.map((call) => (typeof call === 'string' ? { name: call } : { name: call[0], args: call[1] })),
});

/** A script that survives a restart: it picks its reply by how many answers the current turn already has. */
export const byStep =
  (...replies) =>
  ({ messages }) => {
    const turn = messages.slice(messages.findLastIndex((message) => message.role === 'user' && !message.note));
    return replies[Math.min(turn.filter((message) => message.role === 'assistant').length, replies.length - 1)];
  };

/** A result without the advice that follows a failed one, or the first one with a placeholder. */
export const withoutAdvice = (content) =>
  content.replace(/\n\nSensitive values appear .*$/, '').replace(/\n\nNext: .*$/, '');

/** The results that the model was last shown. */
export const resultsSeen = (model) =>
  model.requests
    .at(-1)
    .messages.flatMap((message) => (message.role === 'tool' ? [withoutAdvice(message.content)] : []));

export const never = () => new Promise(() => {});

export const OPERATOR = { operator: true } as const;

/** What `longrein store restore` and `longrein store move` do, for a project from `deploy`. */
export const restore = (project, options) => project.wiring.backup.provides.restore(project, options);
export const move = (project, url) => project.wiring.backup.provides.move(project, url);
