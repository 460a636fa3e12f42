import type { Command } from 'commander';
import type { Cli } from '../../kernel/cli/cli.ts';
import {
  collect,
  command,
  type CommonOptions,
  group,
  parseCount,
  userFrom,
  type UserOptions,
  withUser,
} from '../../kernel/cli/command.ts';
import { oneLine, print, printJson, printList, remark } from '../../kernel/cli/terminal.ts';
import type { MemoryApi, NewMemory } from './api.ts';
import type { LoadProgress } from './requests.ts';
import { type Memory, wordingOf } from './store/memory.ts';

type Options = CommonOptions &
  UserOptions &
  Pick<NewMemory, 'tier' | 'field' | 'at' | 'verified'> & {
    limit?: number;
    hops?: number;
    since?: string;
    until?: string;
    asOf?: string;
    shared?: true;
    all?: true;
    for?: string[];
    name?: string;
    encoding?: string;
  };

type MemoryCli = Cli<{ memory: MemoryApi }>;

const SHARED = ['--shared', "it is the tenant's, and not a user's"] as const;
const FOR = ['--for <role>', 'share it with this role only; repeatable', collect] as const;

const about = (call: string, description: string): Command =>
  withUser(command(call, description), 'whose memories; `local` by default');

const inTime = (target: Command): Command =>
  target
    .option('--since <date>', 'only what happened from then on')
    .option('--until <date>', 'only what happened until then')
    .option('--as-of <date>', 'as memory stood at that moment')
    .option('--limit <n>', 'how many', parseCount);

function rangeFrom({ since, until, asOf, limit, ...options }: Options) {
  return { since, until, asOf, limit, ...userFrom(options) };
}

const listing = (cli: MemoryCli, options: Options, find: (memory: MemoryApi) => Promise<Memory[]>): Promise<void> =>
  cli.withHarness(options, 'store', async ({ memory }) =>
    printList(await find(memory), options, 'There are no such memories.', {
      ID: ({ id }) => id,
      VERSION: ({ version }) => String(version),
      TIER: ({ tier, verified }) => (verified ? `${tier}, verified` : tier),
      DATE: ({ at }) => at.slice(0, 10),
      TEXT: (each) => oneLine(wordingOf(each), 80),
    }),
  );

const changing = <Result>(
  cli: MemoryCli,
  options: Options,
  change: (memory: MemoryApi) => Promise<Result>,
  say: (result: Result) => string,
): Promise<void> =>
  cli.withHarness(options, 'store', async ({ memory }) => {
    const result = await change(memory);
    if (options.json) printJson(result);
    else print(say(result));
  });

const sayKept = ({ id, version }: Memory): string => `Kept as ${id}, version ${version}.`;

/** At most one line a second, so a short load prints none. */
function showingProgress(): (progress: LoadProgress) => void {
  let shownAtMs = performance.now();
  return ({ stage, done, total }) => {
    if (performance.now() - shownAtMs < 1000) return;
    shownAtMs = performance.now();
    remark(stage === 'reading' ? `Read ${done} of ${total} files…` : `Stored ${done} of ${total} passages…`);
  };
}

const memoryCommand = (cli: MemoryCli): Command =>
  group('memory', 'list, search, add, correct, forget and export memories', [
    inTime(about('list', 'list memories, newest first'))
      .option('--tier <tier>', 'session, profile, event, knowledge or lesson')
      .action((options: Options) =>
        listing(cli, options, (memory) => memory.list({ ...rangeFrom(options), tier: options.tier })),
      ),
    inTime(about('search <query>', 'find memories, best first')).action((query: string, options: Options) =>
      listing(cli, options, (memory) => memory.search(query, rangeFrom(options))),
    ),
    about('add <text>', 'add a memory')
      .option('--tier <tier>', 'session, profile, event or knowledge')
      .option('--field <name>', 'set this field of the profile')
      .option('--verified', 'mark it as a verified fact')
      .option('--at <date>', 'when it happened')
      .option(...FOR)
      .action((text: string, { tier, field, verified, at, for: roles, ...options }: Options) =>
        changing(
          cli,
          options,
          (memory) => memory.add({ text, tier, field, verified, at, roles, ...userFrom(options) }),
          sayKept,
        ),
      ),
    about('history <id>', "list a memory's versions")
      .option(...SHARED)
      .action((id: string, { shared, ...options }: Options) =>
        listing(cli, options, (memory) => memory.history(id, { shared, ...userFrom(options) })),
      ),
    about('correct <id> <text>', 'give a memory a new version')
      .option(...SHARED)
      .action((id: string, text: string, { shared, ...options }: Options) =>
        changing(cli, options, (memory) => memory.correct(id, { text, shared, ...userFrom(options) }), sayKept),
      ),
    about('forget [id]', 'delete a memory with all its versions')
      .option('--field <name>', 'this field of the profile')
      .option('--all', 'all of them')
      .option(...SHARED)
      .action((id: string | undefined, { field, all, shared, ...options }: Options) =>
        changing(
          cli,
          options,
          (memory) => memory.forget({ id, field, all, shared, ...userFrom(options) }),
          ({ forgotten }) => `Memories forgotten: ${forgotten}.`,
        ),
      ),
    about('export', "print a user's memories as JSON-LD").action((options: Options) =>
      cli.withHarness(options, 'store', async ({ memory }) => printJson(await memory.export(userFrom(options)))),
    ),
    inTime(about('graph <entity>', 'follow the relations of an entity'))
      .option('--hops <n>', 'how far; 2 by default', parseCount)
      .action((from: string, options: Options) =>
        cli.withHarness(options, 'store', async ({ memory }) =>
          printList(
            await memory.graph({ from, hops: options.hops, ...rangeFrom(options) }),
            options,
            'It has no relations.',
            {
              DATE: (link) => link.memory.at.slice(0, 10),
              RELATION: (link) => oneLine(`${link.from} ${link.type} ${link.to}`, 100),
            },
          ),
        ),
      ),
    about('load <folder>', 'make a folder of documents shared knowledge')
      .option(...FOR)
      .option('--name <name>', "what a later load replaces; the folder's name by default")
      .option('--encoding <name>', 'of text files that declare none and are not UTF-8, such as gbk')
      .action((folder: string, { for: roles, name, encoding, ...options }: Options) =>
        changing(
          cli,
          options,
          (memory) =>
            memory.load(folder, { roles, name, encoding, onProgress: showingProgress(), ...userFrom(options) }),
          ({ passages, removed, skipped }) =>
            `Passages loaded: ${passages}. Removed: ${removed}.${skipped.length > 0 ? ` Skipped: ${skipped.map(({ file }) => file).join(', ')}.` : ''}`,
        ),
      ),
    command('rebuild', "make memory's indexes anew from the journal").action((options: Options) =>
      changing(
        cli,
        options,
        (memory) => memory.rebuild(),
        ({ owners, versions }) => `Rebuilt ${versions} versions of ${owners} owners.`,
      ),
    ),
  ]);

export const commands = (cli: MemoryCli): Command[] => [memoryCommand(cli)];
