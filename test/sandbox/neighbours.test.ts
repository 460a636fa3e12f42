// What lies in a tool's own folder, and is not the tool's.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { findProgram } from '../../src/sandbox/view.ts';
import { describeWith } from '../support/needs.ts';
import { folderWith, openTools } from './open-tools.ts';

const TOOL = `import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
export default ({ socket, file }) => (socket ? text(connect(socket)) : readFileSync(file, 'utf8'));`;

const declare = (folder, name, sandbox = {}) => ({
  name,
  description: name,
  inputSchema: { type: 'object' },
  module: join(folder, 'tool.mjs'),
  timeout: '30s',
  sandbox,
});

describeWith('bubblewrap', findProgram('bwrap'), "a tool's folder", () => {
  test('gives no way to a server by its socket file, unless the tool may write', async () => {
    const folder = folderWith({ 'tool.mjs': TOOL, 'run/empty': '' });
    const socket = join(folder, 'run/bank.sock');
    const server = createServer((each) => each.end('paid')).listen(socket);
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const { call } = await openTools([
      declare(folder, 'sealed'),
      declare(folder, 'open', { write: join(folder, 'run') }),
    ]);
    expect((await call('sealed', { socket })).error).toContain('EPERM');
    expect((await call('open', { socket })).text).toBe('paid');
  });

  test('hides files that are named as secrets, unless they are listed', async () => {
    const secrets = ['prod.env', 'tls.key', 'client.pem', 'id_rsa', 'credentials.json', 'secrets.yaml'];
    const files = Object.fromEntries([...secrets, 'secrets.mjs'].map((name) => [name, 'content']));
    const folder = folderWith({ 'tool.mjs': TOOL, ...files });
    const { call } = await openTools([declare(folder, 'read', { read: join(folder, 'client.pem') })]);
    const seen = [];
    for (const name of Object.keys(files))
      if ((await call('read', { file: join(folder, name) })).text === 'content') seen.push(name);
    expect(seen).toEqual(['client.pem', 'secrets.mjs']);
  });
});
