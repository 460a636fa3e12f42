import { execFile, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { TopicReader } from '../../src/plugins/kafka/client/reader.ts';
import { freePort } from './ports.ts';

/** The folder that .ci/services/kafka.sh fills. */
export const KAFKA_JARS = process.env.KAFKA_JARS;

export const SMALL_JVM = ['-Xmx512m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-XX:-UsePerfData'];

export const newClusterId = () => randomBytes(16).toString('base64url').replace(/^-/, 'A');

/**
 * A throwaway broker on loopback, which is its own controller. `listeners` gives further ones by name, each with its
 * protocol, and `settings` further broker settings. One of a cluster is given its `clusterId` and its `controller` address.
 */
export async function startKafka({
  listeners = {},
  settings = {},
  formatWith = [],
  clusterId = newClusterId(),
  controller = '',
} = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'longrein-kafka-'));
  const protocols = Object.entries({ PLAINTEXT: 'PLAINTEXT', CONTROLLER: 'PLAINTEXT', ...listeners });
  const addresses: Record<string, string> = {};
  for (const [name] of protocols) addresses[name] = `127.0.0.1:${await freePort()}`;
  if (controller) addresses.CONTROLLER = controller;
  const urls = protocols.map(([name]) => `${name}://${addresses[name]}`).join();
  const file = join(folder, 'server.properties');
  const all = {
    'process.roles': 'broker,controller',
    'node.id': 1,
    'controller.quorum.voters': `1@${addresses.CONTROLLER}`,
    'controller.listener.names': 'CONTROLLER',
    listeners: urls,
    'listener.security.protocol.map': protocols.map((pair) => pair.join(':')).join(),
    'log.dirs': join(folder, 'data'),
    'auto.create.topics.enable': false,
    'offsets.topic.replication.factor': 1,
    'offsets.topic.num.partitions': 1,
    'log.cleaner.dedupe.buffer.size': 2 ** 21,
    // A broker that was killed cannot come back until its session has run out.
    'broker.session.timeout.ms': 6000,
    'broker.heartbeat.interval.ms': 500,
    ...settings,
  };
  writeFileSync(
    file,
    Object.entries(all).reduce((text, pair) => `${text}${pair.join('=')}\n`, ''),
  );
  const java = [...SMALL_JVM, '-cp', `${KAFKA_JARS}/*`];
  const format = ['format', '-t', clusterId, '-c', file, ...formatWith];
  await promisify(execFile)('java', [...java, 'kafka.tools.StorageTool', ...format]);

  let broker;
  async function start() {
    const child = (broker = spawn('java', [...java, 'kafka.Kafka', file], { stdio: ['ignore', 'ignore', 'pipe'] }));
    let log = '';
    await new Promise((resolve, reject) => {
      child.once('error', reject).once('exit', () => reject(new Error(`Kafka did not start:\n${log}`)));
      child.stderr.on('data', (chunk) => {
        log = log.slice(-4000) + chunk;
        if (log.includes('Kafka Server started')) resolve(undefined);
      });
    });
  }
  /** By default as a crash. */
  async function stop(signal: NodeJS.Signals = 'SIGKILL') {
    if (broker.kill(signal)) await once(broker, 'exit');
  }
  const killAtExit = () => broker?.kill('SIGKILL');
  process.on('exit', killAtExit);
  await start();

  const brokers = addresses.PLAINTEXT;
  /** All that a topic holds now, as `{ partition, key, value, headers }`, in order within each partition. */
  async function messages(topic = 'longrein.audit') {
    const reader = new TopicReader({ brokers: [brokers] }, topic);
    const found = [];
    try {
      for (const partition of (await reader.partitions()) ?? [])
        for await (const message of reader.read(partition)) found.push({ partition: partition.number, ...message });
    } finally {
      await reader.close();
    }
    return found;
  }
  return {
    /** The value for the `kafka` key. */
    brokers,
    addresses,
    start,
    stop,
    restart: (signal?: NodeJS.Signals) => stop(signal).then(start),
    /** For SIGSTOP and SIGCONT. */
    signal: (signal: NodeJS.Signals) => broker.kill(signal),
    messages,
    /** The audit records in a topic, repeats included. */
    records: async (topic?: string) => (await messages(topic)).map(({ value }) => JSON.parse(value.toString())),
    async remove() {
      await stop();
      process.off('exit', killAtExit);
      rmSync(folder, { recursive: true });
    },
  };
}
