// A real llama.cpp server with SmolLM2-135M: right for the protocol, and too small to use tools.
import { spawn } from 'node:child_process';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { openTestHarness } from '../../test/support/harness.ts';
import { describeWith } from '../../test/support/needs.ts';
import { freePort } from '../../test/support/ports.ts';
import { deploy } from '../app/harness.ts';

const { LLAMA_SERVER, LLAMA_MODEL } = process.env;

describeWith('LLAMA_SERVER and LLAMA_MODEL', LLAMA_SERVER && LLAMA_MODEL, 'llama.cpp', () => {
  let server, main;
  beforeAll(async () => {
    const port = await freePort();
    server = spawn(LLAMA_SERVER, ['-m', LLAMA_MODEL, '--port', `${port}`, '-c', '2048', '-np', '1', '-t', '1'], {
      stdio: 'ignore',
    });
    main = { provider: 'llamacpp', model: 'smollm', baseUrl: `http://127.0.0.1:${port}/v1` };
    await vi.waitUntil(
      () =>
        fetch(`http://127.0.0.1:${port}/health`).then(
          ({ ok }) => ok,
          () => false,
        ),
      50_000,
    );
  });
  afterAll(() => void server.kill());

  const open = (agent = {}) =>
    openTestHarness({
      models: { main },
      agents: {
        main: {
          model: 'main',
          instructions: 'Answer briefly.',
          settings: { temperature: 0, maxOutputTokens: 30 },
          ...agent,
        },
      },
    });

  test('a streamed conversation works, and its second turn extends the first', async () => {
    const { harness } = await open();
    const stream = harness.stream({ session: 's', input: 'What is the capital of France?' });
    const deltas = (await Array.fromAsync(stream)).filter(({ type }) => type === 'text.delta');
    const first = await stream.result;
    const second = await harness.execute({ session: 's', input: 'Which country did I just ask about?' });

    expect(deltas.length).toBeGreaterThan(1);
    expect(first).toMatchObject({ status: 'completed', text: deltas.map(({ text }) => text).join('') });
    expect(first.text).toContain('Paris');
    expect(second.text).toMatch(/\w+ \w+/);
    expect(second.usage.cachedTokens).toBeGreaterThanOrEqual(first.usage.inputTokens);
  });

  test("an output schema is held by the server's own grammar", async () => {
    const outputSchema = {
      type: 'object',
      properties: { city: { enum: ['Paris', 'Rome'] } },
      required: ['city'],
      additionalProperties: false,
    };
    const { harness } = await open({ outputSchema });
    const run = await harness.execute({ input: 'What is the capital of France?' });
    expect(run).toMatchObject({ status: 'completed', steps: 1, output: { city: expect.stringMatching(/Paris|Rome/) } });
  });

  test('its window is looked up, and its refusal of more is "too long"', async () => {
    const route = (await deploy({ models: { main } })).routes.get('main');
    await route.lookUpWindow();
    const request = {
      instructions: '',
      messages: [{ role: 'user', content: 'word '.repeat(3000) }],
      tools: [],
      settings: {},
    };

    expect(route).toMatchObject({ contextWindow: 2048, windowIsAssumed: false });
    await expect(
      route.model.generate(request, { signal: new AbortController().signal, onDelta() {} }),
    ).rejects.toMatchObject({ code: 'context_too_long' });
    await route.model.close();
  });
});
