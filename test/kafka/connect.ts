import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { TopicReader } from '../../src/plugins/kafka/client/reader.ts';
import { ANA, openDesk } from '../audit/support.ts';
import { project } from '../support/cli.ts';
import { freePort } from '../support/ports.ts';
import { administer, expectWholeAudit, newTopics } from './support.ts';

const [username, password] = ['longrein', 'open-sesame'];
const login = (module, more = '') => `org.apache.kafka.common.security.${module}LoginModule required ${more};`;

/** Listeners for each way to sign in. One certificate is the broker's, the client's and the authority's. */
export function secureListeners(folder) {
  const subject = ['-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1'];
  const files = ['-keyout', 'key.pem', '-out', 'cert.pem'];
  execFileSync('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', ...subject, ...files], {
    cwd: folder,
    stdio: 'pipe',
  });
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => readFileSync(join(folder, name), 'utf8'));
  writeFileSync(join(folder, 'both.pem'), key + cert);
  return {
    pem: { key, cert },
    listeners: { MUTUAL: 'SSL', LOGIN: 'SASL_SSL' },
    formatWith: ['--add-scram', `SCRAM-SHA-512=[name=${username},password=${password}]`],
    settings: {
      'ssl.keystore.type': 'PEM',
      'ssl.keystore.location': join(folder, 'both.pem'),
      'ssl.truststore.type': 'PEM',
      'ssl.truststore.location': join(folder, 'cert.pem'),
      'listener.name.mutual.ssl.client.auth': 'required',
      'listener.name.login.sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-512,OAUTHBEARER',
      'listener.name.login.plain.sasl.jaas.config': login('plain.Plain', `user_${username}="${password}"`),
      'listener.name.login.scram-sha-512.sasl.jaas.config': login('scram.Scram'),
      'listener.name.login.oauthbearer.sasl.jaas.config': login(
        'oauthbearer.OAuthBearer',
        'unsecuredLoginStringClaim_sub="broker"',
      ),
    },
  };
}

/** The broker's own check of tokens, for development, takes unsigned ones. */
const token = async () =>
  [{ alg: 'none' }, { sub: username, exp: Math.floor(Date.now() / 1000) + 3600 }]
    .map((part) => `${Buffer.from(JSON.stringify(part)).toString('base64url')}.`)
    .join('');

export function connecting(broker) {
  const signingIn = (sasl) => ({ brokers: broker.addresses.LOGIN, tls: { ca: broker.pem.cert }, sasl });

  describe('connecting', () => {
    test.each([
      [
        'a client certificate',
        () => ({ brokers: broker.addresses.MUTUAL, tls: { ca: broker.pem.cert, ...broker.pem } }),
      ],
      ['PLAIN', () => signingIn({ mechanism: 'plain', username, password })],
      ['SCRAM', () => signingIn({ mechanism: 'scram-sha-512', username, password })],
      ['a token', () => signingIn({ mechanism: 'oauthbearer', token })],
    ])('it publishes over TLS with %s', async (_, settings) => {
      const kafka = newTopics(broker, settings());
      const { harness } = await openDesk(':memory:', { kafka });
      await harness.execute({ input: 'Hi', user: ANA });
      await expectWholeAudit(broker, kafka.topic, harness);
    });

    test('a password goes only over TLS, to a broker whose certificate is trusted', async () => {
      const reader = new TopicReader(
        { brokers: [broker.addresses.LOGIN], sasl: { mechanism: 'plain', username, password } },
        'any',
      );
      await expect(reader.describe().finally(() => reader.close())).rejects.toThrow(/self-signed certificate/);
    });

    test('doctor says how the topics are, or why it cannot tell', async () => {
      async function doctor(kafka) {
        const { code, stdout } = await project({ 'longrein.yaml': JSON.stringify({ kafka }) }).cli([
          'doctor',
          '--json',
        ]);
        expect(stdout).not.toContain('wrong-password');
        return [code, ...JSON.parse(stdout).findings.filter(({ check }) => check === 'kafka')];
      }
      const kafka = newTopics(broker, { sealedTopic: 'not-yet' });
      await administer(broker, (admin) => admin.createTopics({ topics: [kafka.topic], partitions: 2 }));
      const finding = (status, message) => ({ status, message: expect.stringMatching(message) });
      expect(await doctor(kafka)).toMatchObject([
        0,
        finding('warn', /partitions: 2, copies in sync: 1/),
        finding('ok', /not-yet will be made/),
      ]);
      expect(await doctor(`127.0.0.1:${await freePort()}`)).toMatchObject([1, finding('fail', /ECONNREFUSED/)]);
      const wrong = signingIn({ mechanism: 'scram-sha-512', username, password: 'wrong-password' });
      expect(await doctor(wrong)).toMatchObject([1, finding('fail', /authentication failed/i)]);
    });
  });
}
