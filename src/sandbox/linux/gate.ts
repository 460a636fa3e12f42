// The only way out of a sandbox's network. The listening sockets are made inside it, and served out here.
import { lookup } from 'node:dns';
import { createServer, request as forward, type IncomingMessage, type ServerResponse } from 'node:http';
import { BlockList, connect, isIP, type LookupFunction, type Server, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { allowing, type Destination, parseDestination, portsOf } from '../destinations.ts';
import type { Detour } from '../launch.ts';

type Address = { host: string; port: number };

const PROXY: Address = { host: '127.0.0.2', port: 3128 };
const PROXY_URL = `http://${PROXY.host}:${PROXY.port}`;
const FIRST_FREE_PORT = 1024;
const FIRST_DETOUR_PORT = 20_000;
const MOST_CONNECTIONS = 64;

const THIS_MACHINE = new BlockList();
for (const subnet of ['0.0.0.0/8', '127.0.0.0/8', '169.254.0.0/16', '::/127', 'fe80::/10']) {
  const [network = '', bits] = subnet.split('/');
  THIS_MACHINE.addSubnet(network, Number(bits), isIP(network) === 6 ? 'ipv6' : 'ipv4');
}

/** Anybody may own a name under a wildcard, and point it at this machine or at its cloud's metadata. */
const lookUpElsewhere: LookupFunction = (host, options, done) =>
  lookup(host, { ...options, all: true }, (error, found) => {
    if (error) return done(error, []);
    const others = found.filter(({ address, family }) => !THIS_MACHINE.check(address, family === 6 ? 'ipv6' : 'ipv4'));
    const [first] = others;
    if (!first) done(new Error(`${host} is an address of this machine.`), []);
    else if (options.all) done(null, others);
    else done(null, first.address, first.family);
  });

export class Gate {
  /** The addresses to listen on inside the sandbox: the HTTP proxy, then one for each port of each named host. */
  readonly doors: (Address & { to?: Address })[] = [PROXY];
  readonly detours: Detour[] = [];
  /** The sandbox's /etc/hosts, which leads each allowed name to its door. */
  hostsFile = '127.0.0.1 localhost\n';

  readonly env = { HTTP_PROXY: PROXY_URL, HTTPS_PROXY: PROXY_URL, http_proxy: PROXY_URL, https_proxy: PROXY_URL };

  readonly #allowed: readonly Destination[];
  readonly #servers: Server[] = [];
  readonly #sockets = new Set<Duplex>();
  readonly #proxy = createServer((request, response) => this.#relay(request, response)).on(
    'connect',
    (request: IncomingMessage, client: Duplex, head: Buffer) => this.#tunnel(request, client, head),
  );

  constructor(allowed: readonly Destination[]) {
    this.#allowed = allowed;
    const named = [...Map.groupBy(allowed, ({ host }) => host)].filter(([host]) => !host.startsWith('*'));
    for (const [index, [host, entries]] of named.entries()) {
      const isLoopback = host === 'localhost' || (isIP(host) === 4 && host.startsWith('127.'));
      const inside = isLoopback ? host.replace('localhost', '127.0.0.1') : `127.1.${index >> 7}.${1 + (index & 127)}`;
      if (!isLoopback && !isIP(host)) this.hostsFile += `${inside} ${host}\n`;
      for (const port of new Set(entries.flatMap(portsOf))) {
        // Inside, nobody may listen on a low port or under a foreign address.
        const isDirect = port >= FIRST_FREE_PORT && (isLoopback || !isIP(host));
        const door = { host: inside, port: isDirect ? port : FIRST_DETOUR_PORT + this.doors.length };
        if (!isDirect) this.detours.push({ from: `${host}:${port}`, ...door });
        if (!this.doors.some((each) => each.host === door.host && each.port === door.port))
          this.doors.push({ ...door, to: { host, port } });
      }
    }
  }

  /** Serves the next of the doors. Returns whether it was the last. */
  serve(server: Server): boolean {
    const to = this.doors[this.#servers.length]?.to;
    this.#servers.push(server);
    Object.assign(server, { maxConnections: MOST_CONNECTIONS, allowHalfOpen: true });
    server.unref().on('error', () => {});
    server.on('connection', (client) => {
      this.#track(client);
      if (to) this.#join(client, connect({ ...to, allowHalfOpen: true }));
      else this.#proxy.emit('connection', client);
    });
    return this.#servers.length === this.doors.length;
  }

  close(): void {
    for (const server of this.#servers) server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #track(socket: Socket): void {
    this.#sockets.add(socket.unref());
    socket.on('error', () => {}).on('close', () => this.#sockets.delete(socket));
  }

  #join(client: Duplex, upstream: Socket): void {
    this.#track(upstream);
    client.on('close', () => upstream.destroySoon());
    upstream.on('error', () => client.destroy());
    client.pipe(upstream).pipe(client);
  }

  /** Where to connect for `host:port`, if that is allowed. */
  #route(target: string): (Address & { lookup?: LookupFunction }) | undefined {
    const { host = '', port = 80 } = parseDestination(target) ?? {};
    const entries = host.includes('*') ? [] : allowing(this.#allowed, host, port);
    if (entries.length === 0) return undefined;
    return entries.some((entry) => entry.host === host) ? { host, port } : { host, port, lookup: lookUpElsewhere };
  }

  #tunnel({ url = '' }: IncomingMessage, client: Duplex, head: Buffer): void {
    const route = this.#route(url);
    if (!route) return void client.resume().end('HTTP/1.1 403 Not on the list of the sandbox\r\n\r\n');
    const upstream = connect({ ...route, allowHalfOpen: true });
    upstream.once('connect', () => client.write('HTTP/1.1 200 Connection established\r\n\r\n')).write(head);
    this.#join(client, upstream);
  }

  #relay(request: IncomingMessage, response: ServerResponse): void {
    const url = URL.parse(request.url ?? '');
    const route = url?.protocol === 'http:' && this.#route(url.host);
    if (!route) return void response.writeHead(403).end('This host is not listed in `sandbox.network`.\n');
    const headers = { ...request.headers, host: url.host };
    const upstream = forward({
      ...route,
      path: url.pathname + url.search,
      method: request.method,
      headers,
      agent: false,
    });
    upstream.on('socket', (socket) => this.#track(socket)).on('error', () => response.destroy());
    upstream.on('response', (reply) => {
      // writeHead throws on a status below 100, which the parser lets through.
      response.writeHead(Math.max(reply.statusCode ?? 502, 200), reply.rawHeaders);
      reply.on('error', () => response.destroy()).pipe(response);
    });
    response.on('close', () => upstream.destroy());
    request.pipe(upstream);
  }
}
