import { auditFeed } from './audit-feed.ts';
import { TopicWriter } from './client/writer.ts';
import type { KafkaSettings } from './config.ts';
import type { KafkaHost } from './host.ts';
import { Publisher } from './publisher.ts';
import { sealedFeed } from './sealed-feed.ts';

/** Each topic has marks of its own, so that trouble with one does not hold the other up. */
export function startPublishers(host: KafkaHost, settings: KafkaSettings): Publisher[] {
  const { journal } = host;
  const publishers = [new Publisher(host, new TopicWriter(settings, settings.topic), auditFeed(settings))];
  if (settings.sealedTopic) {
    const sealed = new Publisher(host, new TopicWriter(settings, settings.sealedTopic), sealedFeed);
    publishers.push(sealed);
    journal.postListeners.add((session) => sealed.note(session, journal.clock.nowMs()));
  }
  journal.listeners.add((session, record) => {
    for (const publisher of publishers) publisher.note(session, record.atMs);
  });
  return publishers;
}
