import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import type { Cluster } from './client/settings.ts';

export type KafkaSettings = Cluster & {
  /** For the masked audit records. `longrein.audit` by default. */
  topic: string;
  /** Adds users' ids, sessions' names and all reasons, which no erasure can then take back. */
  identities?: boolean;
  /** Adds each call's arguments, masked. */
  arguments?: boolean;
  /** For the journal itself, encrypted. With it, a restore can go on from where the backup ends. */
  sealedTopic?: string;
};

/** `HOST:PORT`, in a list or separated by commas. */
type Brokers = string | string[];

export type KafkaConfig = Brokers | (Partial<Omit<KafkaSettings, 'brokers'>> & { brokers: Brokers });

const brokers = field.readAs("brokers as 'HOST:PORT', in a list or separated by commas", (value) => {
  const list: unknown[] = typeof value === 'string' ? value.trim().split(/\s*,\s*/) : [value].flat();
  const isBroker = (item: unknown): item is string =>
    typeof item === 'string' && /^([\w.-]+|\[[\da-f:]+\]):\d+$/i.test(item) && URL.canParse(`kafka://${item}`);
  return list.length > 0 && list.every(isBroker) ? list : undefined;
});

const topic = field.readAs('a topic name of letters, digits, ".", "_" and "-"', (value) =>
  typeof value === 'string' && /^(?!\.\.?$)[\w.-]{1,249}$/.test(value) ? value : undefined,
);

const pem = field.readAs("the PEM text itself, not a file's name", (value) =>
  (typeof value === 'string' || Buffer.isBuffer(value)) && value.includes('-----BEGIN') ? value : undefined,
);
const certificates = z
  .strictObject({ ca: pem.optional(), cert: pem.optional(), key: pem.optional(), passphrase: field.text.optional() })
  .refine(({ cert, key }) => !cert === !key, 'expected `cert` and `key` together');

const byPassword = z.strictObject({
  mechanism: z.enum(['plain', 'scram-sha-256', 'scram-sha-512']),
  username: field.name,
  password: field.name,
});
const byToken = z.strictObject({
  mechanism: z.literal('oauthbearer'),
  token: field.readAs('a token, or a function that gives one', (value) =>
    typeof value === 'string' || typeof value === 'function' ? (value as string | (() => string)) : undefined,
  ),
});

const settings = z
  .strictObject({
    brokers,
    topic: topic.default('longrein.audit'),
    identities: field.flag.optional(),
    arguments: field.flag.optional(),
    sealedTopic: topic.optional(),
    partitions: field.count.optional(),
    replicas: field.count.optional(),
    tls: field
      .oneOf([field.flag, certificates], (it) => (typeof it === 'object' ? certificates : field.flag))
      .optional(),
    sasl: field
      .oneOf([byPassword, byToken], (it) => (Object(it).mechanism === 'oauthbearer' ? byToken : byPassword))
      .optional(),
  })
  .refine((given) => given.sealedTopic !== given.topic, 'expected `sealedTopic` to differ from `topic`');
const onlyBrokers = brokers.transform((list) => settings.parse({ brokers: list }, field.ONCE));
export const kafkaSchema = field.oneOf([onlyBrokers, settings], (it) =>
  typeof it === 'string' || Array.isArray(it) ? onlyBrokers : settings,
);
