// The ways into a project: its command line, and its server by HTTP, MCP and the Python client. Each throws on a fault.
import { execFile, spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { user } from './project.mjs';

const BIN = join(import.meta.dirname, '../../bin/longrein.js');
export const PYTHON = join(import.meta.dirname, '../../python/.venv/bin/python');
const PYTHON_LOOP = `
import json, sys, time
from longrein.client import Client
with Client(*json.loads(input())) as client:
    for line in sys.stdin:
        method, options = json.loads(line)
        getattr(client, method)(**options)
        print(time.process_time() * 1000, flush=True)
`;

function pythonClient(url, token) {
  let [child, lines, usedMs] = [undefined, undefined, 0];
  async function python(method, options = {}) {
    if (!child) {
      child = spawn(PYTHON, ['-c', PYTHON_LOOP], { stdio: ['pipe', 'pipe', 'inherit'] });
      lines = createInterface(child.stdout)[Symbol.asyncIterator]();
      child.stdin.write(`${JSON.stringify([url, token])}\n`);
    }
    child.stdin.write(`${JSON.stringify([method, options])}\n`);
    const { done, value } = await lines.next();
    if (done) throw new Error('The Python client has ended.');
    usedMs = Number(value);
  }
  return { python, pythonMs: () => usedMs, endPython: () => child?.stdin.end() };
}

export async function connect(project) {
  const { harness, folder } = project;
  const [{ url }, token] = [await harness.serve({ port: 0 }), await harness.token(user)];
  const { endPython, ...python } = pythonClient(url, token);

  async function http(route, body, accept = 'application/json') {
    const [method, path] = route.split(' ');
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json', accept };
    const response = await fetch(url + path, { method, headers, ...(body && { body: JSON.stringify(body) }) });
    const text = await response.text();
    if (!response.ok) throw new Error(text);
    return text;
  }

  async function mcp(method, params) {
    const text = await http(
      'POST /mcp',
      { jsonrpc: '2.0', id: 1, method, params },
      'application/json, text/event-stream',
    );
    if (!text.includes('"result":') || text.includes('"isError":true')) throw new Error(text);
  }

  return {
    ...project,
    ...python,
    http,
    mcp,
    cli: (...words) => promisify(execFile)(process.execPath, [BIN, ...words], { cwd: folder, maxBuffer: Infinity }),
    as: ['--user', user.id, '--role', ...user.roles],
    close: () => (endPython(), harness.close()),
  };
}
