import { archive } from './archive.ts';
import { checkpoints } from './checkpoints.ts';
import { deletedRuns } from './deleted-runs.ts';
import { dryRuns } from './dry-runs.ts';
import { holds } from './holds.ts';
import { journal } from './journal.ts';
import { ledger } from './ledger.ts';
import type { Migration } from './migration.ts';
import { queue } from './queue.ts';
import { usage } from './usage.ts';

export const KERNEL_MIGRATIONS: readonly Migration[] = [
  // In the order in which they run. Each has a file of its own, and a new one goes last.
  journal,
  checkpoints,
  deletedRuns,
  ledger,
  queue,
  usage,
  archive,
  dryRuns,
  holds,
];
