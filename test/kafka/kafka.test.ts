// The suites share one broker, since it is slow to start.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, vi } from 'vitest';
import { KAFKA_JARS, startKafka } from '../support/kafka-server.ts';
import { describeWith } from '../support/needs.ts';
import { connecting, secureListeners } from './connect.ts';
import { publishing } from './publish.ts';
import { rebuilding } from './rebuild.ts';
import { together } from './together.ts';

vi.setConfig({ testTimeout: 240_000, hookTimeout: 240_000 });

describeWith('Kafka', KAFKA_JARS, 'Kafka', () => {
  const broker = {};
  let folder;
  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'longrein-'));
    const { pem, ...options } = secureListeners(folder);
    Object.assign(broker, { pem }, await startKafka(options));
  });
  afterAll(async () => {
    await broker.remove?.();
    rmSync(folder, { recursive: true });
  });

  connecting(broker);
  rebuilding(broker);
  together(broker);
  publishing(broker);
});
