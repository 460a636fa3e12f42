// `harness.serve`: a server of its own, which is a worker too, and its orderly end.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { checkWorkOptions } from '../api/kernel.ts';
import { LongreinError, messageOf } from '../errors.ts';
import type { ServeOptions, Serving } from '../features/server.ts';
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

export async function listen(server: Server, options: ServeOptions = {}): Promise<Serving> {
  const { port = 7340, host = '127.0.0.1', ...asWorker } = options;
  checkWorkOptions(asWorker);
  const { harness, runtime } = server.host;
  const { node } = server.handler();
  const http = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => void node(request, response));
  try {
    await once(http.listen({ port, host, backlog: BACKLOG }), 'listening');
  } catch (error) {
    const problem = `Cannot listen on ${host}, port ${port}: ${messageOf(error)}.`;
    throw new LongreinError('cannot_listen', problem, 'Stop what uses the port, or choose another with --port.');
  }
  harness.work(asWorker).catch((error: unknown) => {
    server.log({ level: 'error', code: 'worker_stopped', alert: true, message: messageOf(error), error });
  });

  async function stopListening(): Promise<void> {
    let isClosed = false;
    http.close(() => (isClosed = true));
    await harness.close();
    await until(() => (http.closeIdleConnections(), isClosed), LAST_BYTES_MS);
    http.closeAllConnections();
  }
  // Whoever closes the harness ends its server too.
  const stopped = once(runtime.services.closing, 'abort').then(stopListening);
  stopped.catch(() => {});

  async function close(): Promise<void> {
    server.isDraining = true;
    await until(() => server.admission.inProgress === 0, server.settings.drain ?? DEFAULT_DRAIN_MS);
    await harness.close();
    await stopped;
  }
  return { url: `http://${isIPv6(host) ? `[${host}]` : host}:${(http.address() as AddressInfo).port}`, close };
}
