// What writing and reading a topic share: how to connect, and how to say what went wrong.
import { type Admin, type BaseOptions, findErrorBy } from '@platformatic/kafka';
import { LongreinError, messageOf } from '../../../base/errors.ts';
import type { Cluster, Sasl } from './settings.ts';

const REQUEST_MS = 15_000;

export function clientOptions({ brokers, sasl, tls = sasl !== undefined }: Cluster): BaseOptions {
  return {
    clientId: 'longrein',
    bootstrapBrokers: brokers,
    // Callers try again from the store's marks, which is what keeps the order.
    retries: 0,
    timeout: REQUEST_MS,
    requestTimeout: 2 * REQUEST_MS,
    ...(tls && { tls: tls === true ? {} : tls }),
    ...(sasl && { sasl: { ...sasl, mechanism: sasl.mechanism.toUpperCase() as Uppercase<Sasl['mechanism']> } }),
  };
}

/** `name` is one of the Kafka protocol's error names. */
export const brokerSaid = (error: unknown, name: string): boolean =>
  error instanceof Error && findErrorBy(error, 'apiId', name) !== null;

/** The client wraps the telling error in several that only say "failed". */
function rootOf(error: unknown): unknown {
  const inner = error instanceof AggregateError ? error.errors.findLast(Boolean) : (error as Error | undefined)?.cause;
  return inner ? rootOf(inner) : error;
}

export const unavailable = ({ brokers }: Cluster, topic: string, cause: unknown): LongreinError =>
  new LongreinError(
    'kafka_unavailable',
    `Kafka at ${brokers.join(', ')} failed for the topic ${topic}: ${messageOf(rootOf(cause))}`,
    'Check that the brokers are up, that `kafka.tls` and `kafka.sasl` fit their listener, and that this user may use the topic.',
    { cause },
  );

/** Nothing if there is no such topic. */
export async function findTopic(client: Pick<Admin, 'metadata'>, name: string) {
  try {
    return (await client.metadata({ topics: [name] })).topics.get(name);
  } catch (error) {
    // The client keeps nothing of the broker's error but this.
    if (messageOf(error) === `Unknown topic ${name}.`) return undefined;
    throw error;
  }
}
