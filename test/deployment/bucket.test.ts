import { randomBytes, randomUUID } from 'node:crypto';
import { statSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { deploy } from '../../src/app/harness.ts';
import { systemClock } from '../../src/base/clock.ts';
import { S3Bucket } from '../../src/plugins/artifacts/s3.ts';
import { ANN, BOB, KEY } from '../stored/shop.ts';
import { project } from '../support/cli.ts';
import { restore, byStep, calling, openAgent, testTool } from '../support/harness.ts';
import { listen } from '../support/ports.ts';
import { describeWithS3, startS3 } from '../support/s3-server.ts';
import { newSqlite, onEachStore, tempFolder } from '../support/stores.ts';

const LARGE = `ledger line ${randomBytes(1_500_000).toString('hex')}`;

describeWithS3('artifacts in a bucket', () => {
  let s3: Awaited<ReturnType<typeof startS3>>;
  beforeAll(async () => void (s3 = await startS3()), 150_000);
  afterAll(() => s3?.remove());

  /** A line to the real server that the test can cut. */
  async function line() {
    const sockets = new Set<Socket>();
    let isUp = true;
    const relay = createServer((near) => {
      if (!isUp) return void near.destroy();
      const far = connect(Number(new URL(s3.settings.endpoint).port), '127.0.0.1');
      for (const socket of [near, far]) sockets.add(socket.on('error', () => {}));
      near.pipe(far).pipe(near);
    });
    function set(up: boolean) {
      isUp = up;
      for (const socket of sockets) socket.destroy();
    }
    onTestFinished(() => (set(false), void relay.close()));
    return { endpoint: `http://127.0.0.1:${await listen(relay)}`, set };
  }

  async function open(store: string, given = {}) {
    const artifacts = { ...s3.settings, prefix: randomUUID(), ...given };
    const time = { aheadMs: 0 };
    const clock = { ...systemClock, nowMs: () => Date.now() + time.aheadMs };
    const save = testTool('save', 'idempotent', async (_, call) => {
      await call.artifacts.put({ name: 'small.txt', data: 'small' });
      const [one] = await Promise.all([1, 2].map(() => call.artifacts.put({ name: 'large.txt', data: LARGE })));
      return one.id;
    });
    const config = { store, key: KEY, artifacts, clock, tools: [save], retry: { attempts: 0 } };
    const { harness, logged } = await openAgent(byStep(calling('save'), 'Saved.'), config);
    async function saved(user, session: string) {
      return (await harness.execute({ input: 'Save', user, session })).artifacts.find(({ bytes }) => bytes > 5)?.id;
    }
    return { harness, logged, time, saved, artifacts, objects: () => s3.keys(`${artifacts.prefix}/artifacts/`) };
  }

  onEachStore('large ones', (newStore, kind) => {
    test('are stored once and encrypted, and go with their session, their user and their age', async () => {
      const store = await newStore();
      const { harness, saved, objects, time } = await open(store);
      const id = await saved(ANN, 'one');
      expect((await harness.as(ANN).artifacts.get(id)).text()).toBe(LARGE);
      await expect(harness.as(BOB).artifacts.get(id)).rejects.toMatchObject({ code: 'artifact_not_found' });
      const keys = await objects();
      expect(keys).toHaveLength(1);
      const { Body } = await s3.client.getObject({ Bucket: 'files', Key: keys[0] });
      expect(Buffer.from(await Body.transformToByteArray()).includes('ledger')).toBe(false);

      await Promise.all([saved(ANN, 'two'), saved(BOB, 'one')]);
      expect(await objects()).toHaveLength(3);
      await harness.sessions.delete('one', { user: ANN });
      expect(await objects()).toHaveLength(2);
      await harness.erase(ANN);
      expect(await objects()).toHaveLength(1);
      if (kind === 'sqlite') expect(statSync(store).size).toBeLessThan(1_000_000);
      time.aheadMs = 2 * 86_400_000;
      await harness.store.prune({ olderThan: '1d' });
      expect(await objects()).toEqual([]);
    });
  });

  test('an outage gives a clear error, loses nothing and holds no deletion up', async () => {
    const { endpoint, set } = await line();
    const { harness, saved, objects, time, logged } = await open(await newSqlite(), { endpoint });
    const [kept, gone] = [await saved(ANN, 'kept'), await saved(ANN, 'gone')];
    set(false);
    await expect(harness.as(ANN).artifacts.get(kept)).rejects.toMatchObject({ code: 'bucket_unavailable' });
    expect(await saved(ANN, 'during')).toBeUndefined();
    expect((await harness.waits.list())[0].message).toContain('The bucket files');
    await harness.sessions.delete('gone', { user: ANN });
    expect(logged).toContainEqual(expect.objectContaining({ code: 'objects_left' }));
    await expect(harness.as(ANN).artifacts.get(gone)).rejects.toMatchObject({ code: 'artifact_not_found' });

    set(true);
    time.aheadMs = 2 * 3_600_000;
    await harness.work({ until: 'idle' });
    expect(await objects()).toHaveLength(1);
    expect((await harness.as(ANN).artifacts.get(kept)).text()).toBe(LARGE);
  });

  test('an object that was changed or removed is reported as such', async () => {
    const { harness, saved, objects } = await open(await newSqlite());
    const id = await saved(ANN, 'one');
    const at = { Bucket: 'files', Key: (await objects())[0] };
    await s3.client.putObject({ ...at, Body: randomBytes(100) });
    await expect(harness.as(ANN).artifacts.get(id)).rejects.toMatchObject({ code: 'store_corrupt' });
    await s3.client.deleteObject(at);
    await expect(harness.as(ANN).artifacts.get(id)).rejects.toMatchObject({ code: 'artifact_lost' });
  });

  test('the list of erasures outlives the store there', async () => {
    const { harness, saved, artifacts } = await open(await newSqlite());
    const [hers, his] = [await saved(ANN, 'one'), await saved(BOB, 'one')];
    const from = join(tempFolder(), 'one.backup');
    expect((await harness.store.backup(from)).erasures).toMatch(/^s3:\/\/files\//);
    await harness.erase(ANN);

    const store = await newSqlite();
    expect((await restore(await deploy({ store, key: KEY, artifacts }), { from })).erased.users).toBe(1);
    const restored = (await open(store, artifacts)).harness;
    expect((await restored.as(BOB).artifacts.get(his)).text()).toBe(LARGE);
    await expect(restored.as(ANN).artifacts.get(hers)).rejects.toMatchObject({ code: 'artifact_not_found' });
  });

  test('a restored store leaves the objects of the live one alone, until it is adopted', async () => {
    const { harness, saved, artifacts, objects } = await open(await newSqlite());
    const id = await saved(ANN, 'one');
    const [from, store] = [join(tempFolder(), 'one.backup'), await newSqlite()];
    await harness.store.backup(from);
    await restore(await deploy({ store, key: KEY, artifacts }), { from });
    const { harness: copy, time } = await open(store, artifacts);
    await copy.as(ANN).sessions.delete('one');
    time.aheadMs = 2 * 3_600_000;
    await copy.work({ until: 'idle' });
    expect((await harness.as(ANN).artifacts.get(id)).text()).toBe(LARGE);

    await copy.store.adopt();
    await copy.work({ until: 'idle' });
    expect(await objects()).toEqual([]);
  });

  test('a list longer than a page is read whole, from where it is asked', async () => {
    const bucket = await S3Bucket.open({ ...s3.settings, prefix: randomUUID() });
    const names = Array.from({ length: 1020 }, (_, n) => String(1000 + n));
    for (let n = 0; n < names.length; n += 30)
      await Promise.all(names.slice(n, n + 30).map((name) => bucket.put(`many/${name}`, new Uint8Array())));
    expect(await Array.fromAsync(bucket.list('many', '1004'))).toEqual(names.slice(5));
  }, 90_000);

  test('the doctor tries the bucket with the usual credentials, and names what is wrong', async () => {
    const { endpoint, accessKeyId, secretAccessKey } = s3.settings;
    const { cli } = project({ 'longrein.yaml': `artifacts: { bucket: files, endpoint: "${endpoint}" }\n` });
    async function finding(secret: string) {
      const env = { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secret, AWS_EC2_METADATA_DISABLED: 'true' };
      const { findings } = JSON.parse((await cli(['doctor', '--json'], { env })).stdout);
      return findings.find(({ check }) => check === 'artifacts');
    }
    expect(await finding(secretAccessKey)).toEqual({
      check: 'artifacts',
      status: 'ok',
      message: expect.stringContaining('s3:'),
    });
    expect(await finding('wrong')).toMatchObject({ status: 'fail', hint: expect.stringContaining('credentials') });
  }, 60_000);
});
