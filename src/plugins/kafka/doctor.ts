import { failed, type Finding, ok } from '../../kernel/cli/finding.ts';
import { TopicReader } from './client/reader.ts';
import type { KafkaSettings } from './config.ts';

/** Nothing is written, so the right to write is not tried. */
export function examineKafka(settings: KafkaSettings): Promise<Finding[]> {
  async function examine(topic: string): Promise<Finding> {
    const reader = new TopicReader(settings, topic);
    try {
      const found = await reader.describe();
      if (!found)
        return ok('kafka', `${settings.brokers.join(', ')} answers; ${topic} will be made at the first record`);
      const message = `${topic}: partitions: ${found.partitions}, copies in sync: ${found.copies}`;
      const hint = 'A lost disk would lose records. Give the topic three replicas, and min.insync.replicas=2.';
      return found.copies > 1 ? ok('kafka', message) : { check: 'kafka', status: 'warn', message, hint };
    } catch (error) {
      return failed('kafka', error);
    } finally {
      await reader.close();
    }
  }
  return Promise.all([settings.topic, settings.sealedTopic ?? []].flat().map(examine));
}
