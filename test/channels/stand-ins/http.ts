import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { getCACertificates, setDefaultCACertificates } from 'node:tls';
import { expect, onTestFinished } from 'vitest';

export const CSV = 'order,amount\nA-17,30\n';
/** Only the start of one, by which its kind is told. */
export const JPEG = Buffer.from('ffd8ffe000104a464946', 'hex');

/** A certificate for localhost, which this process trusts until the test ends. */
function certificate() {
  const folder = mkdtempSync(join(tmpdir(), 'longrein-channels-'));
  const args = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=localhost';
  execFileSync('openssl', [...args.split(' '), '-addext', 'subjectAltName=DNS:localhost'], {
    cwd: folder,
    stdio: 'pipe',
  });
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(folder, name), 'utf8'));
  rmSync(folder, { recursive: true });
  const trusted = getCACertificates();
  setDefaultCACertificates([cert]);
  onTestFinished(() => setDefaultCACertificates(trusted));
  return { key, cert };
}

/** Serves on loopback until the test ends. What `answer` returns is sent as JSON. */
export async function listen(
  answer: (request: IncomingMessage, body: Buffer, response: ServerResponse) => unknown,
  { tls = false } = {},
) {
  async function handle(request: IncomingMessage, response: ServerResponse) {
    const body = await buffer(request).catch(() => undefined);
    const result = body && (await answer(request, body, response));
    if (result) response.setHeader('content-type', 'application/json').end(JSON.stringify(result));
  }
  const server = tls ? https.createServer(certificate(), handle) : createServer(handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { server, url: `${tls ? 'https://localhost' : 'http://127.0.0.1'}:${(server.address() as AddressInfo).port}` };
}

/** The `chat` adapters fetch files only over TLS, and from a private address only with a transport of the caller's. */
export const fileTransportTo =
  (standIn: string) =>
  (url: URL, signal: AbortSignal, headers = {}) =>
    new Promise<IncomingMessage>((resolve, reject) => {
      expect(url.origin).toBe(standIn);
      https.get(url, { signal, headers }, resolve).on('error', reject);
    });

export const formOf = ({ headers }: IncomingMessage, body: Buffer): Promise<FormData> =>
  new Response(new Uint8Array(body), { headers: { 'content-type': headers['content-type']! } }).formData();
