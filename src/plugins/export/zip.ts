import { posix } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { Zip, ZipDeflate } from 'fflate';
import { LongreinError } from '../../base/errors.ts';
import { checkUser, type User } from '../../base/identity.ts';
import { toStorable } from '../../base/json.ts';
import { demand } from '../../kernel/api/demand.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { ExportedFile } from '../../kernel/runtime/middleware.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import { identityOf, isoTime } from '../../kernel/runtime/views.ts';
import type { UsageProvides } from '../usage/index.ts';
import { kernelFiles } from './sessions.ts';

// A zip counts its files in 16 bits and its bytes in 32.
const MOST_FILES = 65_535;
const MOST_BYTES = 2 ** 31;

/** Users name their sessions and files, and no name may lead out of the folder that the zip is unpacked into. */
const safeName = (name: string): string =>
  Array.from(name.replaceAll(/[^\p{L}\p{M}\p{N} ._@+-]/gu, '_'))
    .slice(-60)
    .join('')
    .replace(/^\.+|[. ]+$|^$/g, '_');

/** Some file systems ignore letter case. */
function freePath({ path }: ExportedFile, taken: Map<string, number>): string {
  const wanted = (typeof path === 'string' ? path.split('/') : path).map(safeName).join('/');
  const count = (taken.get(wanted.toLowerCase()) ?? 0) + 1;
  taken.set(wanted.toLowerCase(), count);
  const { dir, name, ext } = posix.parse(wanted);
  return count === 1 ? wanted : posix.join(dir, `${name} (${count})${ext}`);
}

async function* filesOf(host: Host, user: User): AsyncGenerator<ExportedFile> {
  const { clock, middleware } = host.runtime.services;
  yield { path: 'user.json', json: { ...identityOf(user), exportedAt: isoTime(clock.nowMs()) } };
  yield* kernelFiles(host, user);
  for (const filesFor of middleware.exportUser) yield* filesFor(user);
}

export async function exportUser(host: Host & Pick<UsageProvides, 'refuseIfElsewhere'>, given: User, viewer?: User) {
  const { addresses, services } = host.runtime;
  const user = checkUser(given);
  const entry = { action: 'user.export', object: addresses.owner(user) };
  if (viewer) await demand(services, viewer, 'users:export', { ...entry, tenant: user.tenant });
  else await host.refuseIfElsewhere(host, user);
  await recordAudit(services, { who: viewer ?? 'operator', ...entry, verdict: 'allowed' });

  const [chunks, taken] = [[] as Uint8Array[], new Map<string, number>()];
  let [files, bytes] = [0, 0];
  const zip = new Zip((error, chunk) => {
    if (error) throw error;
    bytes += chunk.length;
    chunks.push(chunk);
  });
  for await (const file of filesOf(host, user)) {
    if (++files > MOST_FILES || bytes > MOST_BYTES) {
      const problem = `The data of "${user.id}" is more than a zip holds: 65,535 files or 2 GB.`;
      throw new LongreinError(
        'invalid_user',
        problem,
        'Read it in parts, through the lists of sessions and artifacts.',
      );
    }
    const member = new ZipDeflate(freePath(file, taken));
    zip.add(member);
    member.push(Buffer.from('json' in file ? JSON.stringify(toStorable(file.json), null, 2) : file.data), true);
    await setImmediate();
  }
  zip.end();
  return Buffer.concat(chunks);
}
