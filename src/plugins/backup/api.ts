import type { Assembly } from '../../kernel/plugin/host.ts';
import type { BackupReport } from './backup.ts';
import type { move } from './move.ts';
import type { restore, RestoreOptions } from './restore.ts';

export interface BackupApi {
  /** Writes the whole store, as of one moment, to a new file that the master key opens. */
  backup(file: string): Promise<BackupReport>;
  /** States that a store which looks restored has lost nothing, and so releases its held runs. */
  accept(): Promise<{ released: number }>;
  /** States that a restored or copied store has replaced the original, so that it may delete the objects of both. */
  adopt(): Promise<{ wasCopy: boolean }>;
}

/** These open the stores themselves, so they are no members of a harness. */
export type Provides = {
  restore(assembly: Assembly, options: RestoreOptions): ReturnType<typeof restore>;
  move(assembly: Assembly, url: string): ReturnType<typeof move>;
};
