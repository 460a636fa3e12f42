import type { SecureContextOptions } from 'node:tls';

export type Sasl =
  | { mechanism: 'plain' | 'scram-sha-256' | 'scram-sha-512'; username: string; password: string }
  | { mechanism: 'oauthbearer'; token: string | (() => string | Promise<string>) };

export type Cluster = {
  brokers: string[];
  /** On by default with `sasl`. The certificates and the key are PEM. */
  tls?: boolean | Pick<SecureContextOptions, 'ca' | 'cert' | 'key' | 'passphrase'>;
  /** `mechanism` with `username` and `password`, or with `token`. */
  sasl?: Sasl;
  /** Of a topic that Longrein has to create. 12 by default. */
  partitions?: number;
  /** Likewise. By default the broker's own setting. */
  replicas?: number;
};
