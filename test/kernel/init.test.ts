import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { chatServer } from '../support/chat-server.ts';
import { project } from '../support/cli.ts';

/** An Ollama with these models. */
async function ollama(...ids: string[]) {
  const { baseUrl } = await chatServer((_, response) =>
    response.end(JSON.stringify({ data: ids.map((id) => ({ id })) })),
  );
  return { OLLAMA_HOST: new URL(baseUrl).host };
}

test.for([[], ['--ts']])('with no key, init %s writes a project that runs and passes its test', async (flags) => {
  const { cli, startNode, folder } = project({ '.gitignore': 'dist\n/node_modules' });
  const { stdout } = await cli(['init', ...flags], { env: await ollama() });
  expect(stdout).toMatch(/A scripted model stands in[^]*npm test/);
  expect(readFileSync(join(folder, '.gitignore'), 'utf8')).toBe('dist\n/node_modules\n.env\n.longrein/\n');
  expect(JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')).scripts).toEqual({ test: 'node --test' });
  expect(await startNode(['--test']).ended).toMatchObject({ code: 0, stdout: expect.stringContaining('pass 1') });
  expect(await cli(['run', 'Hello'])).toEqual({
    code: 0,
    stdout: expect.stringMatching(/^\[scripted model]/),
    stderr: '',
  });
});

test('with a key, init names its model, and the test still needs no key', async () => {
  const manifest = '{"scripts":{"test":"vitest"}}';
  const { cli, startNode, folder } = project({ 'package.json': manifest });
  const env = { DEEPSEEK_API_KEY: 'sk-test' };
  expect((await cli(['init'], { env })).stdout).toMatch(/Found DEEPSEEK_API_KEY.*deepseek\/[^]*node --test support/);
  expect(readFileSync(join(folder, 'package.json'), 'utf8')).toBe(manifest);
  expect((await cli(['check'], { env })).stdout).toMatch(/agents: support\n$/);
  expect((await cli(['check'])).stderr).toContain('Set DEEPSEEK_API_KEY');
  expect((await startNode(['--test']).ended).code).toBe(0);
  expect((await cli(['init', '--ts'], { env })).stderr).toContain('longrein.yaml exists already');
});

test('init finds a local Ollama', async () => {
  const { stdout } = await project().cli(['init', '--json'], {
    env: await ollama('nomic-embed-text', 'llama3.2:latest'),
  });
  expect(JSON.parse(stdout).model).toBe('ollama/llama3.2:latest');
});

test('init writes nothing if one of its files is there', async () => {
  const { cli, folder } = project({ 'tools.mts': 'mine' });
  expect((await cli(['init', '--model', 'openai/any'])).stderr).toContain('tools.mts exists already');
  expect(readdirSync(folder).toSorted()).toEqual(['node_modules', 'package.json', 'tools.mts']);
});
