import { importOptional } from '../../base/optional.ts';
import { type Configured, definePlugin, type Host, type NoKeys, perHost } from '../../kernel/plugin/plugin.ts';
import type { Masker } from '../masking/masker.ts';
import { kafkaSchema, type KafkaSettings } from './config.ts';

export type PublisherState = { topic: string; lagMs: number; failures: number };

type Provides = { settings?: KafkaSettings; publishersOf(this: void, host: Host): readonly PublisherState[] };

/** A publisher runs by itself once it has been started, also in a process that is no worker. */
const START_EVERY_MS = 3_600_000;

export const kafkaPlugin = definePlugin({
  name: 'kafka',
  config: {
    /** Publishes the audit to Kafka. */
    kafka: kafkaSchema.optional(),
  },
  async configure({ config }, { masker }: { masker?: Masker }): Promise<Configured<NoKeys, NoKeys, Provides>> {
    const { kafka: settings } = config;
    if (!settings) return { provides: { publishersOf: () => [] } };
    const { startPublishers } = await importOptional('@platformatic/kafka', '`kafka`', () => import('./start.ts'));
    const started = perHost((): ReturnType<typeof startPublishers> => []);
    return {
      provides: { settings, publishersOf: started },
      checks: { doctor: async () => (await import('./doctor.ts')).examineKafka(settings) },
      start(host) {
        const publishers = started(host);
        publishers.push(...startPublishers({ ...host, masker }, settings));
        return {
          jobs: publishers.map((each) => ({
            name: 'kafka-publisher',
            everyMs: START_EVERY_MS,
            run: ({ until }) => each.work(until),
          })),
          close: () => Promise.all(publishers.map((each) => each.close())),
        };
      },
    };
  },
});
