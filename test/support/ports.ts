import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';

export async function listen(server: Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

/** A loopback port on which nothing listens. */
export async function freePort() {
  const server = createServer();
  const port = await listen(server);
  await once(server.close(), 'close');
  return port;
}
