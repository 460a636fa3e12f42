import { type ChildProcess, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { S3 } from '@aws-sdk/client-s3';
import { vi } from 'vitest';
import { describeWith } from './needs.ts';
import { freePort } from './ports.ts';

const program = process.env.SEAWEEDFS_BIN;
const PORTS = ['master', 'volume', 'filer', 's3'].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);

export const describeWithS3 = (title: string, suite: () => void) => describeWith('SeaweedFS', program, title, suite);

/** A throwaway SeaweedFS on loopback, which demands signed requests. */
export async function startS3() {
  const folder = mkdtempSync(join(tmpdir(), 'longrein-s3-'));
  const credentials = { accessKeyId: 'longrein', secretAccessKey: randomBytes(12).toString('hex') };
  const identity = {
    name: 'longrein',
    credentials: [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }],
    actions: ['Admin', 'Read', 'Write', 'List'],
  };
  writeFileSync(join(folder, 's3.json'), JSON.stringify({ identities: [identity] }));
  const ports: Record<string, number> = {};
  for (const name of PORTS) ports[name] = await freePort();
  const flags = {
    ...ports,
    dir: folder,
    ip: '127.0.0.1',
    'ip.bind': '127.0.0.1',
    'master.telemetry': false,
    'master.volumeSizeLimitMB': 128,
    'volume.max': 100,
    'volume.minFreeSpace': 0,
    s3: true,
    's3.config': join(folder, 's3.json'),
    's3.port.iceberg': 0,
  };
  const settings = { endpoint: `http://127.0.0.1:${ports['s3.port']}`, bucket: 'files', ...credentials };
  const client = new S3({
    endpoint: settings.endpoint,
    region: 'us-east-1',
    forcePathStyle: true,
    credentials,
    requestHandler: { socketTimeout: 10_000 },
  });
  const Bucket = settings.bucket;

  const args = ['server', ...Object.entries(flags).map(([name, value]) => `-${name}=${value}`)];
  const server: ChildProcess = spawn(program!, args, { cwd: folder, stdio: 'ignore' });
  const exited = once(server, 'exit');
  async function remove() {
    server.kill('SIGKILL');
    await exited;
    rmSync(folder, { recursive: true, force: true });
  }
  try {
    await vi.waitFor(() => client.createBucket({ Bucket }), { timeout: 90_000, interval: 500 });
    await vi.waitFor(() => client.putObject({ Bucket, Key: 'ready', Body: 'x'.repeat(9999) }), { timeout: 30_000 });
  } catch (error) {
    await remove();
    throw error;
  }
  const keys = async (Prefix: string) =>
    (await client.listObjectsV2({ Bucket, Prefix })).Contents?.map(({ Key }) => Key!) ?? [];
  return { settings, client, keys, remove };
}
