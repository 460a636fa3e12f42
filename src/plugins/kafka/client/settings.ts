export type Sasl =
  | {
      /** How the client proves who it is. */
      mechanism: 'plain' | 'scram-sha-256' | 'scram-sha-512';
      /** The account at the brokers. */
      username: string;
      /** That account's password. */
      password: string;
    }
  | {
      mechanism: 'oauthbearer';
      /** For `oauthbearer`. */
      token: string | (() => string | Promise<string>);
    };

type Tls = {
  /** The authority that signed the brokers' certificates. */
  ca?: string | Buffer;
  /** This client's certificate. */
  cert?: string | Buffer;
  /** Its private key. */
  key?: string | Buffer;
  /** Opens that key. */
  passphrase?: string;
};

export type Cluster = {
  /** Where to connect first. */
  brokers: string[];
  /** On by default with `sasl`. The certificates and the key are PEM. */
  tls?: boolean | Tls;
  /** `mechanism` with `username` and `password`, or with `token`. */
  sasl?: Sasl;
  /** Of a topic that Longrein has to create. 12 by default. */
  partitions?: number;
  /** Likewise. By default the broker's own setting. */
  replicas?: number;
};
