// Runs in a sandbox before its tool: opens the listening sockets of the gate, and hands them to the harness.
import { once } from 'node:events';
import { createServer } from 'node:net';

const released = once(process, 'disconnect');
for (const { host, port } of JSON.parse(process.argv[2] ?? '[]') as { host: string; port: number }[]) {
  const server = createServer().listen(port, host);
  await once(server, 'listening');
  process.send?.('door', server);
}
await released;
process.exit(0);
