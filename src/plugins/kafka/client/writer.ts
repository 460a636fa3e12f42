import { setTimeout } from 'node:timers/promises';
import { Admin, compatibilityPartitioner, ProduceAcks, Producer, stringSerializer } from '@platformatic/kafka';
import { brokerSaid, clientOptions, findTopic, unavailable } from './cluster.ts';
import { inParts, type Message } from './parts.ts';
import type { Cluster } from './settings.ts';

// Under a broker's default limit of 1 MiB.
const MOST_BYTES = 1_000_000;
const LEAST_BYTES = 400;
/** The key, the headers and Kafka's own framing. */
const AROUND_VALUE_BYTES = 250;
/** A new topic refuses messages until each of its partitions has a leader. */
const NEW_TOPIC_MS = 10_000;
const NEW_TOPIC_PAUSE_MS = 100;
const SAFE_REPLICAS = 3;

/** Writes to one topic, which it creates if need be. It connects on first use, and anew after a failure. */
export class TopicWriter {
  readonly topic: string;
  /** By `TOPIC_ID/PARTITION`, the offset after the last message that this writer has put there. */
  readonly offsets = new Map<string, number>();
  readonly #cluster: Cluster;
  #producer: Producer<string, Buffer, string, string> | undefined;
  #isClosed = false;
  #isNewUntilMs = 0;
  /** Learnt from refusals, since reading a topic's settings takes a right that a producer seldom has. */
  #mostBytes = MOST_BYTES;

  constructor(cluster: Cluster, topic: string) {
    this.#cluster = cluster;
    this.topic = topic;
  }

  /** Resolves once all replicas in sync have them. One request at a time, so that none overtakes another. */
  async write(messages: readonly Message[]): Promise<void> {
    try {
      for (const request of this.#requests(messages)) await this.#send(request);
    } catch (error) {
      if (brokerSaid(error, 'MESSAGE_TOO_LARGE') && this.#mostBytes / 2 >= LEAST_BYTES) {
        this.#mostBytes = Math.floor(this.#mostBytes / 2);
        return this.write(messages);
      }
      this.disconnect();
      if (!this.#isClosed && performance.now() < this.#isNewUntilMs) {
        await setTimeout(NEW_TOPIC_PAUSE_MS);
        return this.write(messages);
      }
      throw unavailable(this.#cluster, this.topic, error);
    }
  }

  disconnect(): void {
    this.#producer?.close(true).catch(() => {});
    this.#producer = undefined;
  }

  /** Also ends a write that is under way. */
  close(): void {
    this.#isClosed = true;
    this.disconnect();
  }

  /** The broker's limit is on all that one request has for a partition. */
  *#requests(messages: readonly Message[]): Generator<Message[]> {
    let [request, bytes] = [[] as Message[], 0];
    for (const part of messages.flatMap((message) => inParts(message, this.#mostBytes - AROUND_VALUE_BYTES))) {
      const partBytes = part.value.length + AROUND_VALUE_BYTES;
      if (bytes + partBytes > this.#mostBytes) {
        yield request;
        [request, bytes] = [[], 0];
      }
      request.push(part);
      bytes += partBytes;
    }
    if (request.length > 0) yield request;
  }

  async #send(messages: Message[]): Promise<void> {
    const { topic } = this;
    if (this.#isClosed) throw new Error('The writer has been closed.');
    const producer = (this.#producer ??= new Producer<string, Buffer, string, string>({
      ...clientOptions(this.#cluster),
      serializers: { key: stringSerializer, headerKey: stringSerializer, headerValue: stringSerializer },
    }));
    const { id, partitionsCount } = (await findTopic(producer, topic)) ?? (await this.#create());
    // As Java's clients choose it.
    const placed = messages.map((message) => ({
      ...message,
      topic,
      partition: compatibilityPartitioner({ topic }, Buffer.from(message.key)) % partitionsCount,
    }));
    const { offsets = [] } = await producer.send({ acks: ProduceAcks.ALL, messages: placed });
    const byPartition = Map.groupBy(placed, ({ partition }) => partition);
    for (const { partition, offset } of offsets)
      this.offsets.set(`${id}/${partition}`, Number(offset) + (byPartition.get(partition)?.length ?? 0));
  }

  async #create(): Promise<{ id: string; partitionsCount: number }> {
    const { partitions = 12 } = this.#cluster;
    const admin = new Admin(clientOptions(this.#cluster));
    try {
      // Kafka's own default is one replica, which one lost disk takes with it.
      const { brokers } = await admin.metadata({ topics: [] });
      const { replicas = brokers.size >= SAFE_REPLICAS ? SAFE_REPLICAS : -1 } = this.#cluster;
      const configs = replicas === SAFE_REPLICAS ? [{ name: 'min.insync.replicas', value: '2' }] : [];
      const [created] = await admin.createTopics({ topics: [this.topic], partitions, replicas, configs });
      this.#isNewUntilMs ||= performance.now() + NEW_TOPIC_MS;
      return { id: created?.id ?? '', partitionsCount: partitions };
    } catch (error) {
      // Another process has just made it.
      if (brokerSaid(error, 'TOPIC_ALREADY_EXISTS')) this.#isNewUntilMs ||= performance.now() + NEW_TOPIC_MS;
      throw error;
    } finally {
      await admin.close();
    }
  }
}
