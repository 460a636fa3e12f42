// Where the message goes: to the robot in DINGTALK_WEBHOOK, or else to a stand-in on this machine that prints it.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { LongreinError } from 'longrein';

export type Robot = { webhook: string; secret?: string; people: { owner: string } };

const NOBODYS_MOBILE = '10000000000';

async function startStandIn(): Promise<string> {
  const server = createServer((request, response) => {
    json(request)
      .then((message) => {
        console.log(`  The stand-in for DingTalk got: ${JSON.stringify(message)}`);
        response.setHeader('content-type', 'application/json').end('{"errcode":0,"errmsg":"ok"}');
      })
      .catch(() => response.writeHead(400).end());
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/robot/send`;
}

export async function findRobot(): Promise<Robot> {
  const { DINGTALK_WEBHOOK: webhook, DINGTALK_SECRET: secret, DINGTALK_OWNER: owner } = process.env;
  if (!webhook) return { webhook: await startStandIn(), people: { owner: owner || NOBODYS_MOBILE } };
  if (owner) return { webhook, secret, people: { owner } };
  throw new LongreinError('no_owner', 'DINGTALK_OWNER is not set.', 'Set it to the mobile number of whom to mention.');
}
