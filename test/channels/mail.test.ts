import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import PostalMime, { type Email } from 'postal-mime';
import { SMTPServer } from 'smtp-server';
import { expect, onTestFinished, test } from 'vitest';
import { checkChannel } from '../../src/plugins/channels/transports/index.ts';
import { hasDovecot, startDovecot } from '../support/dovecot-server.ts';
import { describeWith } from '../support/needs.ts';
import { listen } from '../support/ports.ts';
import { tempFolder } from '../support/stores.ts';
import { CSV } from './stand-ins/http.ts';
import { eventually, open, report } from './support.ts';

async function mailbox() {
  const { client, imap } = await startDovecot();
  const [sent, refusals] = [[] as Email[], [] as number[]];
  const server = new SMTPServer({
    authOptional: true,
    disabledCommands: ['STARTTLS'],
    disableReverseLookup: true,
    closeTimeout: 100,
    async onData(stream, _session, done) {
      const [email, responseCode] = [await PostalMime.parse(await buffer(stream)), refusals.shift()];
      if (!responseCode) sent.push(email);
      done(responseCode && Object.assign(new Error('Not now'), { responseCode }));
    },
  });
  const smtp = { host: '127.0.0.1', port: await listen(server.server), tls: 'none' } as const;
  onTestFinished(() => server.close());
  const adapter = { use: 'mail', address: 'help@shop.example', imap, smtp, verifiedBy: 'mx.shop.example' } as const;
  const arrive = (id: string, headers: string[], body = 'Where is it?') =>
    client.append('INBOX', [...headers, `Message-ID: <${id}@example.com>`, 'Subject: Order 17', '', body].join('\r\n'));
  return { adapter, arrive, sent, refusals };
}

const ANA = 'From: Ana <ana@example.com>';
const results = (server: string, dmarc: string) =>
  `Authentication-Results: ${server}; dmarc=${dmarc} header.from=example.com`;

describeWith('Dovecot', hasDovecot, 'a mail channel', () => {
  test('says what the marks in an answer stand for', async () => {
    const { adapter, arrive, sent } = await mailbox();
    const folder = tempFolder();
    writeFileSync(join(folder, 'post.md'), '# Parcels\n\nAn order arrives within three days.');
    await arrive('one', [ANA], 'When does an order arrive?');
    await open({
      knowledge: { folder, name: 'handbook' },
      script: () => 'Within three days [S1], or sooner [S7].',
      channels: { mail: { adapter, agent: 'support' } },
    });
    await eventually(() => sent.map(({ text }) => text?.trim())).toEqual([
      'Within three days [S1], or sooner [S7].\n\n[S1] Parcels, handbook/post.md',
    ]);
  });

  test('answers a thread once in one session, and never a machine', async () => {
    const { adapter, arrive, sent, refusals } = await mailbox();
    await arrive('away', [ANA, 'Auto-Submitted: auto-replied']);
    await arrive('bounce', ['Return-Path: <>', 'From: mail@example.com']);
    await arrive('own', ['From: help@shop.example']);
    for (const id of ['one', 'one']) await arrive(id, [ANA, 'Reply-To: eve@example.net']);
    refusals.push(451);
    const { harness, model } = await open({
      script: () => 'On its way.',
      channels: { mail: { adapter, agent: 'support' } },
    });
    await eventually(() => sent).toMatchObject([
      { to: [{ address: 'ana@example.com' }], subject: 'Re: Order 17', inReplyTo: '<one@example.com>' },
    ]);
    await arrive('two', [ANA, `References: <one@example.com> ${sent[0].messageId}`], 'Thanks.');
    await eventually(() => sent).toHaveLength(2);
    expect(model.requests.map(({ messages }) => messages.length)).toEqual([1, 3]);
    expect(await harness.runs.list()).toHaveLength(2);
    await expect(checkChannel({ adapter, timeout: 5000 })).resolves.toContain('opens');
  });

  test('reads attachments, and sends the files of a run', async () => {
    const { adapter, arrive, sent } = await mailbox();
    const parts = [
      'Content-Type: text/plain\r\n\r\nSee the orders.',
      `Content-Type: application/octet-stream\r\nContent-Disposition: attachment; filename=orders.csv\r\n\r\n${CSV}`,
      'Content-Type: application/pkcs7-signature\r\nContent-Disposition: attachment; filename=smime.p7s\r\n\r\nx',
    ];
    const body = `${parts.map((part) => `--b\r\n${part}\r\n`).join('')}--b--`;
    await arrive('one', [ANA, 'Content-Type: multipart/mixed; boundary=b'], body);
    const { model } = await open({ ...report(), channels: { mail: { adapter, agent: 'support' } } });
    await eventually(() => sent).toHaveLength(3);
    expect(JSON.stringify(model.requests[0].messages)).toMatch(/A-17,30.*See the orders/);
    const files = sent.flatMap(({ attachments }) => attachments);
    expect(files.map(({ filename, content }) => `${filename} ${Buffer.from(content).toString().trim()}`)).toEqual([
      'chart.png bars',
      'report.csv a,b',
    ]);
    expect(sent.map(({ inReplyTo }) => inReplyTo)).toEqual(Array(3).fill('<one@example.com>'));
  });

  test('gives an identity only to a sender whom its own server has verified', async () => {
    const { adapter, arrive, sent } = await mailbox();
    await arrive('bare', [ANA]);
    await arrive('stranger', [results('mx.example.net', 'pass'), ANA]);
    await arrive('forged', [results('mx.shop.example', 'fail'), results('mx.shop.example', 'pass'), ANA]);
    await arrive('quoted', [
      'Authentication-Results: mx.shop.example; spf=pass smtp.mailfrom="; dmarc=pass header.from=example.com "@example.net',
      ANA,
    ]);
    await arrive('true', [results('mx.shop.example', 'pass'), ANA]);
    const { harness } = await open({ channels: { mail: { adapter, agent: 'support', user: () => ({ id: 'ana' }) } } });
    await eventually(() => sent).toHaveLength(5);
    const users = (await harness.runs.list()).map(({ user }) => user.id);
    expect([users.filter((id) => id === 'ana').length, new Set(users).size]).toEqual([1, 5]);
    expect(users.filter((id) => id.startsWith('mail:guest:ana@example.com:'))).toHaveLength(4);
  });
});
