import * as z from 'zod';
import * as field from '../../base/config/fields.ts';

export type KafkaSettings = z.output<typeof settings>;

export type KafkaConfig = z.input<typeof kafkaSchema>;

const brokers = field.readAs<string[], string | readonly string[]>(
  "brokers as 'HOST:PORT', in a list or separated by commas",
  (value) => {
    const list: unknown[] = typeof value === 'string' ? value.trim().split(/\s*,\s*/) : [value].flat();
    const isBroker = (item: unknown): item is string =>
      typeof item === 'string' && /^([\w.-]+|\[[\da-f:]+\]):\d+$/i.test(item) && URL.canParse(`kafka://${item}`);
    return list.length > 0 && list.every(isBroker) ? list : undefined;
  },
);

const topic = field.readAs('a topic name of letters, digits, ".", "_" and "-"', (value) =>
  typeof value === 'string' && /^(?!\.\.?$)[\w.-]{1,249}$/.test(value) ? value : undefined,
);

const pem = field.readAs("the PEM text itself, not a file's name", (value) =>
  (typeof value === 'string' || Buffer.isBuffer(value)) && value.includes('-----BEGIN') ? value : undefined,
);
const certificates = z
  .strictObject({
    /** The authority that signed the brokers' certificates. */
    ca: pem.optional(),
    /** This client's certificate. */
    cert: pem.optional(),
    /** Its private key. */
    key: pem.optional(),
    /** Opens that key. */
    passphrase: field.text.optional(),
  })
  .refine(({ cert, key }) => !cert === !key, 'expected `cert` and `key` together');

const byPassword = z.strictObject({
  /** How the client proves who it is. */
  mechanism: z.enum(['plain', 'scram-sha-256', 'scram-sha-512']),
  /** The account at the brokers. */
  username: field.name,
  /** That account's password. */
  password: field.name,
});
const byToken = z.strictObject({
  mechanism: z.literal('oauthbearer'),
  /** For `oauthbearer`. */
  token: field.readAs('a token, or a function that gives one', (value) =>
    typeof value === 'string' || typeof value === 'function'
      ? (value as string | (() => string | Promise<string>))
      : undefined,
  ),
});

const settings = z
  .strictObject({
    /** Where to connect first. */
    brokers,
    /** For the masked audit records. `longrein.audit` by default. */
    topic: topic.default('longrein.audit'),
    /** Adds users' ids, sessions' names and all reasons, which no erasure can then take back. */
    identities: field.flag.optional(),
    /** Adds each call's arguments, masked. */
    arguments: field.flag.optional(),
    /** For the journal itself, encrypted. With it, a restore can go on from where the backup ends. */
    sealedTopic: topic.optional(),
    /** Of a topic that Longrein has to create. 12 by default. */
    partitions: field.count.optional(),
    /** Of a topic that Longrein has to create. By default 3, or with fewer brokers their own setting. */
    replicas: field.count.optional(),
    /** On by default with `sasl`. The certificates and the key are PEM. */
    tls: field
      .oneOf([field.flag, certificates], (it) => (typeof it === 'object' ? certificates : field.flag))
      .optional(),
    /** `mechanism` with `username` and `password`, or with `token`. */
    sasl: field
      .oneOf([byPassword, byToken], (it) => (Object(it).mechanism === 'oauthbearer' ? byToken : byPassword))
      .optional(),
  })
  .refine((given) => given.sealedTopic !== given.topic, 'expected `sealedTopic` to differ from `topic`');
const onlyBrokers = brokers.transform((list) => settings.parse({ brokers: list }, field.ONCE));
export const kafkaSchema = field.oneOf([onlyBrokers, settings], (it) =>
  typeof it === 'string' || Array.isArray(it) ? onlyBrokers : settings,
);
