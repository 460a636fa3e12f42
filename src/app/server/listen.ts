// `harness.serve`: a server of its own, which is a worker too, and its orderly end.
import { once } from 'node:events';
import { createServer, type Server as HttpServer } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { LongreinError, messageOf } from '../../base/errors.ts';
import { checkWorkOptions } from '../../kernel/api/kernel.ts';
import { workerStopped } from '../../kernel/runtime/worker.ts';
import type { ServeOptions, Serving } from './api.ts';
import { createHandler } from './app.ts';
import type { Server } from './server.ts';

const DEFAULT_DRAIN_MS = 10_000;
const LAST_BYTES_MS = 2000;
const POLL_MS = 20;
// Longer than the minute for which load balancers keep a connection, or they would send into a closed one.
const KEEP_ALIVE_MS = 65_000;
const BACKLOG = 4096;

async function until(isDone: () => boolean, atMostMs: number): Promise<void> {
  const deadlineMs = performance.now() + atMostMs;
  while (!isDone() && performance.now() < deadlineMs) await sleep(POLL_MS);
}

const listeners = new WeakMap<Serving, HttpServer>();

async function openPort(port: number, host: string): Promise<HttpServer> {
  const http = createServer({ keepAliveTimeout: KEEP_ALIVE_MS });
  try {
    await once(http.listen({ port, host, backlog: BACKLOG }), 'listening');
    return http;
  } catch (error) {
    const problem = `Cannot listen on ${host}, port ${port}: ${messageOf(error)}.`;
    throw new LongreinError('cannot_listen', problem, 'Stop what uses the port, or choose another with --port.');
  }
}

export async function listen(server: Server, options: ServeOptions = {}): Promise<Serving> {
  const { port = 7340, host = '127.0.0.1', replaces, ...asWorker } = options;
  checkWorkOptions(asWorker);
  const { harness, runtime } = server.host;
  const { node } = createHandler(server);
  const http = (replaces && listeners.get(replaces)) ?? (await openPort(port, host));
  if (replaces) listeners.delete(replaces);
  http.removeAllListeners('request').on('request', (request, response) => void node(request, response));
  harness()
    .work(asWorker)
    .catch((error: unknown) => server.log(workerStopped(error)));

  async function stopListening(): Promise<void> {
    if (!listeners.has(serving)) return;
    let isClosed = false;
    http.close(() => (isClosed = true));
    await harness().close();
    await until(() => (http.closeIdleConnections(), isClosed), LAST_BYTES_MS);
    http.closeAllConnections();
  }
  // Whoever closes the harness ends its server too.
  const stopped = once(runtime.services.closing, 'abort').then(stopListening);
  stopped.catch(() => {});

  async function close(): Promise<void> {
    server.isDraining = true;
    runtime.worker.stopClaiming();
    const isIdle = (): boolean => server.admission.inProgress === 0 && runtime.leases.size === 0;
    await until(isIdle, server.settings.drain ?? DEFAULT_DRAIN_MS);
    await harness().close();
    await stopped;
  }
  const serving = { url: `http://${isIPv6(host) ? `[${host}]` : host}:${(http.address() as AddressInfo).port}`, close };
  listeners.set(serving, http);
  return serving;
}
