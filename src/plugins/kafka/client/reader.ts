import { Consumer, ListOffsetTimestamps } from '@platformatic/kafka';
import { clientOptions, findTopic, unavailable } from './cluster.ts';
import { type Message, PartJoiner } from './parts.ts';
import type { Cluster } from './settings.ts';

/** `id` is `TOPIC_ID/PARTITION`. It holds the offsets from `first` up to `end`. */
export type Partition = { id: string; topicId: string; number: number; leader: number; first: number; end: number };

const BYTES_PER_FETCH = 4_000_000;

/** Reads what a topic holds now. It joins no group and commits nothing. */
export class TopicReader {
  readonly #cluster: Cluster;
  readonly #topic: string;
  readonly #consumer: Consumer;

  constructor(cluster: Cluster, topic: string) {
    this.#cluster = cluster;
    this.#topic = topic;
    this.#consumer = new Consumer({ ...clientOptions(cluster), groupId: 'longrein' });
  }

  /** How many partitions it has, and the fewest copies in sync that any of them has. Nothing if there is no such topic. */
  async describe(): Promise<{ partitions: number; copies: number } | undefined> {
    const { partitions } = (await findTopic(this.#consumer, this.#topic).catch(this.#fail)) ?? {};
    return (
      partitions && { partitions: partitions.length, copies: Math.min(...partitions.map(({ isr }) => isr.length)) }
    );
  }

  /** Nothing if there is no such topic. */
  async partitions(): Promise<Partition[] | undefined> {
    const topic = await findTopic(this.#consumer, this.#topic).catch(this.#fail);
    if (!topic) return undefined;
    const offsetsAt = async (timestamp: bigint) =>
      (await this.#consumer.listOffsets({ topics: [this.#topic], timestamp }).catch(this.#fail)).get(this.#topic) ?? [];
    const firsts = await offsetsAt(ListOffsetTimestamps.EARLIEST);
    const ends = await offsetsAt(ListOffsetTimestamps.LATEST);
    return topic.partitions.map(({ leader }, number) => {
      const [first, end] = [Number(firsts[number]), Number(ends[number])];
      return { id: `${topic.id}/${number}`, topicId: topic.id, number, leader, first, end };
    });
  }

  /** In the partition's order, with parts joined. */
  async *read(partition: Partition): AsyncGenerator<Message> {
    const joiner = new PartJoiner();
    for (let next = partition.first; next < partition.end;) {
      for (const { firstOffset, lastOffsetDelta, records } of await this.#fetch(partition, next).catch(this.#fail)) {
        for (const record of records) {
          if (Number(firstOffset) + record.offsetDelta < next || !record.value) continue;
          const headers = Object.fromEntries(record.headers.map((pair) => pair.map(String))) as Message['headers'];
          const message = { key: String(record.key), value: record.value, headers };
          const value = joiner.add(message);
          if (value) yield { ...message, value };
        }
        next = Number(firstOffset) + lastOffsetDelta + 1;
      }
    }
  }

  close(): Promise<void> {
    return this.#consumer.close();
  }

  async #fetch({ topicId, number, leader }: Partition, offset: number) {
    const place = { partition: number, fetchOffset: BigInt(offset), currentLeaderEpoch: -1, lastFetchedEpoch: -1 };
    const { responses } = await this.#consumer.fetch({
      node: leader,
      maxBytes: BYTES_PER_FETCH,
      topics: [{ topicId, partitions: [{ ...place, partitionMaxBytes: BYTES_PER_FETCH }] }],
    });
    const batches = responses[0]?.partitions[0]?.records;
    if (!batches?.length) throw new Error(`Partition ${number} gave nothing at offset ${offset}.`);
    return batches;
  }

  readonly #fail = (error: unknown): never => {
    throw unavailable(this.#cluster, this.#topic, error);
  };
}
