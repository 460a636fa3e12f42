import { mkdir, open, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { codeOf } from '../../base/errors.ts';
import type { ObjectStore } from '../../kernel/journal/archive.ts';
import { flushFolderOf } from '../../kernel/stores/folders.ts';

async function readRange(file: string, { start, size }: { start: number; size: number }): Promise<Uint8Array> {
  const handle = await open(file);
  const { buffer, bytesRead } = await handle.read(Buffer.alloc(size), 0, size, start).finally(() => handle.close());
  return buffer.subarray(0, bytesRead);
}

export const folderObjects = (where: string): ObjectStore => ({
  where,
  async put(name, bytes) {
    const file = join(where, name);
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    await writeFile(file, bytes, { flush: true, mode: 0o600 });
    for (const each of [file, dirname(file), where]) flushFolderOf(each);
  },
  get: (name, range) =>
    (range ? readRange(join(where, name), range) : readFile(join(where, name))).catch((error: unknown) => {
      if (codeOf(error) !== 'ENOENT') throw error;
      return undefined;
    }),
  delete: (name) => rm(join(where, name), { force: true }),
});
