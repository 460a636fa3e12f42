// An e-mail by SMTP.
import { once } from 'node:events';
import { connect } from 'node:net';
import * as z from 'zod';
import { codeOf, messageOf, ToolError } from '../../base/errors.ts';
import { importOptional } from '../../base/optional.ts';
import { isTransient } from '../../base/resilience/retry.ts';
import type { KindContext } from '../kinds/kind.ts';
import { findFault } from '../rules/declared.ts';
import { type CallContext, defineTool } from '../tool.ts';

type Options = {
  host: string;
  port?: number;
  tls?: 'starttls' | 'implicit' | 'none';
  user?: string;
  password?: string;
  from: string;
  recipients?: readonly string[];
};

const [SUBMISSION_PORT, IMPLICIT_TLS_PORT] = [587, 465];
const MOST_ATTACHED_BYTES = 25 * 2 ** 20;

// One bare address and no more, so that a rule on recipients sees what the server will.
const addresses = z
  .array(
    z
      .string()
      .max(254)
      .regex(/^[^\s@<>(),;:"\\]+@[^\s@<>(),;:"\\]+$/),
  )
  .max(50);

const inputSchema = z.strictObject({
  to: addresses.min(1).describe('Bare addresses, such as name@example.com.'),
  cc: addresses.optional(),
  subject: z.string().min(1).max(500),
  text: z.string().max(1_000_000).describe('The body, as plain text.'),
  attachments: z.array(z.string()).max(20).optional().describe('The ids of artifacts.'),
});

async function attachmentsOf(ids: readonly string[], { artifacts }: CallContext) {
  const attached = [];
  let bytes = 0;
  for (const id of new Set(ids)) {
    const { name, mediaType, data } = await artifacts.get(id);
    if ((bytes += data.length) > MOST_ATTACHED_BYTES)
      throw new Error(`The attachments are over ${MOST_ATTACHED_BYTES / 2 ** 20} MB.`);
    attached.push({ filename: name, contentType: mediaType, content: Buffer.from(data) });
  }
  return attached;
}

/** A connection that breaks once the message is on its way leaves the outcome unknown. A refusal does not. */
function failureOf(error: unknown, isOnItsWay: boolean): Error {
  const { responseCode } = error as { responseCode?: number };
  if (isOnItsWay && !/^E(ENVELOPE|MESSAGE)$/.test(String(codeOf(error))))
    return new Error(`The mail server gave no verdict: ${messageOf(error)}`);
  const retryable = responseCode
    ? responseCode < 500
    : isTransient(error) || /^E(CONNECTION|SOCKET)$/.test(String(codeOf(error)));
  return new ToolError(`The e-mail was not sent: ${messageOf(error)}`, { retryable });
}

export async function emailTool(options: Options, context: KindContext) {
  const { host, user, password, from, recipients = [] } = options;
  if ((user === undefined) !== (password === undefined))
    throw context.wrong('The e-mail tool has only one of `user` and `password`.', 'Give both, or neither.');
  const port = options.port ?? (options.tls === 'implicit' ? IMPLICIT_TLS_PORT : SUBMISSION_PORT);
  const isLoopback = /^(localhost|127(\.\d+){3}|::1)$/.test(host);
  const tls = options.tls ?? (port === IMPLICIT_TLS_PORT ? 'implicit' : isLoopback ? 'none' : 'starttls');
  const security = { secure: tls === 'implicit', requireTLS: tls === 'starttls', ignoreTLS: tls === 'none' };
  const domain = /@([^\s>]+)/.exec(from)?.[1] ?? host;
  const { createTransport } = await importOptional('nodemailer', 'The e-mail tool', () => import('nodemailer'));

  return defineTool({
    name: 'send_email',
    description: 'Sends an e-mail, with files attached if wanted.',
    inputSchema,
    effect: 'write',
    timeout: 20_000,
    outgoing: true,
    approval: { when: ({ to, cc = [] }) => findFault({ recipients }, [...to, ...cc], 'to') !== undefined },
    reveal: { to: 'email', cc: 'email' },
    async execute({ attachments: ids = [], ...message }, call) {
      let isOnItsWay = false;
      try {
        const attachments = await attachmentsOf(ids, call);
        // The socket is ours, so that nothing is sent after the deadline.
        const connection = connect({ host, port, signal: call.signal }).on('error', () => {});
        await once(connection, 'connect');
        const transport = createTransport({
          host,
          port,
          ...security,
          connection,
          auth: user ? { user, pass: password } : undefined,
        });
        transport.use('stream', (mail, done) => {
          mail.message.processFunc((stream) => {
            isOnItsWay = true;
            return stream;
          });
          done();
        });
        // Whoever settles an unknown outcome can look for the call's key in the server's log.
        const messageId = `<${call.idempotencyKey.replaceAll(/[^\w-]/g, (char) => `=${char.charCodeAt(0)}`)}@${domain}>`;
        const { accepted, rejected } = await transport.sendMail({ ...message, from, attachments, messageId });
        return { messageId, accepted, rejected };
      } catch (error) {
        throw failureOf(error, isOnItsWay);
      }
    },
  });
}
