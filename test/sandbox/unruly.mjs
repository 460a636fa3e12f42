// Tools that overstep. Each is bounded in count and time, so that a limit which fails does the machine no harm.
import { execFileSync, spawn } from 'node:child_process';
import { fstatSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as pause } from 'node:timers/promises';

const MB = 2 ** 20;
let calls = 0;

const acts = {
  count: () => ++calls,
  spin({ ms }) {
    const before = process.cpuUsage();
    for (const until = Date.now() + ms; Date.now() < until;);
    const { user, system } = process.cpuUsage(before);
    return (user + system) / 1000 / ms;
  },
  sleep: ({ ms }) => pause(ms, 'slept'),
  async allocate({ mb }) {
    const held = [];
    while (held.length < mb / 16) held.push(Buffer.alloc(16 * MB, 1));
    await pause(500);
    return `held ${16 * held.length} MB`;
  },
  async fork({ count }) {
    const sleepers = Array.from({ length: count }, () => spawn('sleep', ['5'], { stdio: 'ignore' }));
    await Promise.all(
      sleepers.map((each) => new Promise((resolve, reject) => each.on('spawn', resolve).on('error', reject))),
    );
    await pause(500);
    return `forked ${count}`;
  },
  exec: () => execFileSync('/bin/echo', ['ran'], { encoding: 'utf8' }).trim(),
  write: ({ path }) => writeFileSync(path, 'written') ?? 'written',
  read: ({ path }) => readFileSync(path, 'utf8'),
  list: ({ path }) => readdirSync(path),
  env: () => process.env,
  isFile: ({ fd }) => fstatSync(fd).isFile(),
  async fetch({ url }) {
    const response = await fetch(url);
    return `${response.status} ${await response.text()}`;
  },
  connect({ host, port }) {
    const socket = connect({ host, port });
    socket.end('GET / HTTP/1.0\r\n\r\n');
    return text(socket);
  },
};

export default function act(args) {
  return acts[args.act](args);
}

if (process.argv[2] === 'as-process') {
  console.log(JSON.stringify(await act(JSON.parse(await text(process.stdin)))));
}
