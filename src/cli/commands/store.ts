import { Command } from 'commander';
import { command, type CommonOptions, withHarness } from '../project.ts';
import { print, printJson } from '../terminal.ts';

const rotateKey = command('rotate-key', 'move to a new master key; no record is rewritten').action(
  (options: CommonOptions) =>
    withHarness(options, 'store', async (harness) => {
      const rotated = await harness.store.rotateKey();
      if (options.json) return printJson(rotated);
      const next = rotated.keyFile
        ? `Back up the new key in ${rotated.keyFile}.`
        : 'The old key can now be taken out of every node.';
      print(`Wrapped ${rotated.keys} key(s) anew. ${next}`);
    }),
);

const prune = command('prune', 'remove old, idle sessions and audit journals, and free their space')
  .option('--older-than <age>', 'such as 365d; by default `retention`')
  .action((options: CommonOptions & { olderThan?: string }) =>
    withHarness(options, 'store', async (harness) => {
      const pruned = await harness.store.prune({ olderThan: options.olderThan });
      if (options.json) printJson(pruned);
      else print(`Removed ${pruned.journals} journal(s).`);
    }),
  );

// No default among these: each changes the store for good.
export const storeCommand = new Command('store')
  .description('rotate the master key, and apply retention')
  .exitOverride()
  .addCommand(rotateKey)
  .addCommand(prune);
