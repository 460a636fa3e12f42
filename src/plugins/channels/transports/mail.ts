// A mailbox: unread mail comes in over IMAP, and replies go out over SMTP.
import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ImapFlow } from 'imapflow';
import type { Email } from 'postal-mime';
import { importOptional } from '../../../kernel/plugin/public.ts';
import type { MailSettings } from '../config.ts';
import { classify, type Incoming, NotSent, type Sink, type Transport } from '../transport.ts';

const LARGEST_MAIL_BYTES = 25 * 2 ** 20;
const POLL_MS = 2000;

type Thread = { to: string; subject: string; root: string };

const header = ({ headers }: Email, name: string): string | undefined => headers.find(({ key }) => key === name)?.value;

/** A bounce, an automatic reply or a list's mail, by RFC 3834 and by custom. To answer one could start a loop. */
const isAutomatic = (email: Email, from: string): boolean =>
  !/^no\b/i.test(header(email, 'auto-submitted') ?? 'no') ||
  /^(bulk|junk|list|auto_reply)/i.test(header(email, 'precedence') ?? '') ||
  /^multipart\/report/i.test(header(email, 'content-type') ?? '') ||
  header(email, 'return-path')?.trim() === '<>' ||
  ['list-id', 'x-autoreply', 'x-autorespond'].some((name) => header(email, name) !== undefined) ||
  /^(mailer-daemon|postmaster|no-?reply)@/.test(from);

/** Only the topmost result is the own server's. Comments and quoted text in it may be the sender's words. */
function passesDmarc(email: Email, from: string, verifiedBy: string | undefined): boolean {
  const results = (header(email, 'authentication-results') ?? '').replaceAll(/"(?:\\.|[^"\\])*"|\([^()]*\)/g, ' ');
  const [server, ...methods] = results
    .toLowerCase()
    .split(';')
    .map((part) => part.trim().split(/\s+/));
  const [dmarc, ...more] = methods.filter(([method]) => method?.startsWith('dmarc='));
  return (
    verifiedBy !== undefined &&
    server?.[0] === verifiedBy.toLowerCase() &&
    email.headers.filter(({ key }) => key === 'from').length === 1 &&
    more.length === 0 &&
    dmarc?.[0] === 'dmarc=pass' &&
    dmarc.includes(`header.from=${from.split('@').at(-1)}`)
  );
}

async function toIncoming(source: Buffer, sentAtMs: number, settings: MailSettings): Promise<Incoming | undefined> {
  const { default: PostalMime } = await importOptional('postal-mime', 'A mail channel', () => import('postal-mime'));
  const email = await PostalMime.parse(source, { attachmentEncoding: 'base64' }).catch(() => undefined);
  const from = email?.from?.address?.toLowerCase();
  if (!email || !from || from === settings.address.toLowerCase() || isAutomatic(email, from)) return undefined;
  const id = email.messageId ?? `<${hash('sha256', source)}@longrein.invalid>`;
  const root = /<[^<>\s]+>/.exec(email.references ?? email.inReplyTo ?? '')?.[0] ?? id;
  const subject = (email.subject ?? '').replace(/^(re:\s*)+/i, '');
  const files = email.attachments.map(({ filename, mimeType, content }) => ({
    name: filename ?? 'attachment',
    mediaType: mimeType,
    ref: content as string,
  }));
  if (!email.text && email.html)
    files.unshift({ name: 'mail.html', mediaType: 'text/html', ref: Buffer.from(email.html).toString('base64') });
  return {
    id,
    // Never to Reply-To, by which anybody could have another's answers sent to them.
    thread: JSON.stringify({ to: from, subject, root } satisfies Thread),
    conversation: `${from} ${root}`,
    sender: { id: from, email: from, name: email.from?.name },
    sentAtMs,
    text: [root === id && subject, email.text?.trim()].filter(Boolean).join('\n\n'),
    files,
    isUnverified: !passesDmarc(email, from, settings.verifiedBy),
  };
}

export function mail(settings: MailSettings, sink: Sink, timeoutMs: number): Transport {
  const { address, imap, smtp } = settings;
  const timeouts = { connectionTimeout: timeoutMs, greetingTimeout: timeoutMs };

  async function withInbox(work: (client: ImapFlow) => Promise<void>): Promise<void> {
    const { ImapFlow } = await importOptional('imapflow', 'A mail channel', () => import('imapflow'));
    const { host, port = 993, user, password: pass, tls = port === 993 ? 'implicit' : 'starttls' } = imap;
    const security = tls === 'implicit' ? { secure: true } : { secure: false, doSTARTTLS: tls === 'starttls' };
    const client = new ImapFlow({ host, port, auth: { user, pass }, logger: false, ...security, ...timeouts });
    // The next command fails too, and that is reported.
    client.on('error', () => {});
    try {
      await client.connect();
      await client.mailboxOpen('INBOX');
      await work(client);
    } finally {
      client.close();
    }
  }

  async function take(client: ImapFlow, uid: number): Promise<void> {
    const query = { size: true, internalDate: true, source: { maxLength: LARGEST_MAIL_BYTES } };
    const found = await client.fetchOne(String(uid), query, { uid: true });
    if (!found || !found.source) return;
    if ((found.size ?? 0) > LARGEST_MAIL_BYTES) await sink.refuse('too_large');
    else {
      const message = await toIncoming(found.source, new Date(found.internalDate ?? Date.now()).getTime(), settings);
      if (message) await sink.receive(message);
    }
    await client.messageFlagsAdd(String(uid), ['\\Seen'], { uid: true });
  }

  async function mailer() {
    const { createTransport } = await importOptional('nodemailer', 'A mail channel', () => import('nodemailer'));
    const { host, port = 465, user, password: pass, tls = port === 465 ? 'implicit' : 'starttls' } = smtp;
    const security = { secure: tls === 'implicit', requireTLS: tls === 'starttls', ignoreTLS: tls === 'none' };
    const auth = user ? { user, pass } : undefined;
    return createTransport({ host, port, auth, ...security, ...timeouts, socketTimeout: timeoutMs });
  }

  return {
    longestText: 200_000,
    isMail: true,
    listen: (signal) =>
      withInbox(async (client) => {
        while (!signal.aborted) {
          await client.noop();
          const unread = await client.search({ seen: false }, { uid: true });
          if (!unread) throw new Error('The mailbox cannot be searched.');
          // One mail that fails stays unread, and does not hold up the others.
          const errors: unknown[] = [];
          for (const uid of unread) if (!signal.aborted) await take(client, uid).catch((error) => errors.push(error));
          if (errors.length > 0) throw errors[0];
          await sleep(POLL_MS, undefined, { signal }).catch(() => {});
        }
      }),
    download: async ({ ref }) => Buffer.from(ref, 'base64'),
    async send(thread, post, key) {
      const { to, subject, root } = thread.startsWith('{')
        ? (JSON.parse(thread) as Thread)
        : { to: thread, subject: '', root: undefined };
      const messageId = `<${key}@${address.split('@').at(-1)}>`;
      const content =
        'file' in post
          ? {
              attachments: [
                { filename: post.file.name, contentType: post.file.mediaType, content: Buffer.from(post.file.data) },
              ],
            }
          : { text: post.text };
      const sender = await mailer().catch((error: unknown) => Promise.reject(new NotSent('down', error)));
      try {
        await sender.sendMail({
          ...content,
          from: address,
          to: { name: '', address: to },
          subject: root ? `Re: ${subject}` : `A message from ${address}`,
          messageId,
          inReplyTo: root,
          references: root,
          headers: { 'Auto-Submitted': 'auto-replied', 'X-Auto-Response-Suppress': 'All' },
        });
      } catch (error) {
        const { code, responseCode } = error as { code?: string; responseCode?: number };
        if (code === 'EAUTH' || code === 'ETLS' || code === 'EDNS' || responseCode === 530)
          throw new NotSent('down', error);
        throw responseCode ? new NotSent(responseCode < 500 ? 'down' : 'refused', error) : classify(error);
      }
      return messageId;
    },
    async check() {
      await importOptional('postal-mime', 'A mail channel', () => import('postal-mime'));
      await withInbox(async () => {});
      await (await mailer()).verify();
      return `The inbox of ${address} opens, and its SMTP server answers.`;
    },
  };
}
