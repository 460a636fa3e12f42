import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { ImapFlow } from 'imapflow';
import { onTestFinished, vi } from 'vitest';
import { freePort } from './ports.ts';
import { tempFolder } from './stores.ts';

const program = process.env.DOVECOT ?? '/usr/sbin/dovecot';
export const hasDovecot = existsSync(program);

/** An IMAP server on loopback with one mailbox, and a client that is signed in to it. */
export async function startDovecot() {
  const [folder, port, me] = [tempFolder(), await freePort(), userInfo()];
  mkdirSync(join(folder, 'mail'));
  chmodSync(folder, 0o755);
  chmodSync(join(folder, 'mail'), 0o777);
  // Dovecot keeps no mail as root.
  const [uid, gid] = me.uid === 0 ? [65_534, 65_534] : [me.uid, me.gid];
  const asMe = `default_internal_user = ${me.username}\ndefault_login_user = ${me.username}\ndefault_internal_group = ${me.username}`;
  const config = `
${me.uid === 0 ? '' : asMe}
base_dir = ${folder}/run
state_dir = ${folder}/state
log_path = ${folder}/log
protocols = imap
listen = 127.0.0.1
ssl = no
first_valid_uid = 1
mail_location = maildir:${folder}/mail/box
passdb {
  driver = static
  args = password=secret
}
userdb {
  driver = static
  args = uid=${uid} gid=${gid} home=${folder}/mail
}
service anvil {
  chroot =
}
service imap-login {
  chroot =
  inet_listener imap {
    port = ${port}
  }
}
`;
  writeFileSync(join(folder, 'dovecot.conf'), config);
  const server = spawn(program, ['-F', '-c', join(folder, 'dovecot.conf')], { stdio: 'inherit' });
  const ended = once(server, 'exit');
  onTestFinished(async () => {
    server.kill();
    await ended;
  });

  const client = await vi.waitFor(
    async () => {
      const auth = { user: 'help', pass: 'secret' };
      const trial = new ImapFlow({ host: '127.0.0.1', port, secure: false, auth, logger: false }).on('error', () => {});
      await trial.connect();
      return trial;
    },
    { timeout: 15_000, interval: 200 },
  );
  onTestFinished(() => client.close());
  return { client, imap: { host: '127.0.0.1', port, user: 'help', password: 'secret', tls: 'none' } as const };
}
