// The keys of confined tools.
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { isRecord } from '../../base/json.ts';
import { parseDestination } from '../../sandbox/destinations.ts';
import type { Kind } from '../kinds/kind.ts';
import type { ConfinedTool } from '../kinds/process/supervise.ts';

const MB = 2 ** 20;
const LEAST_MEMORY_MB = 16;

// A bare number is refused unless it is plainly bytes: 512 could be meant as megabytes.
const memoryBytes = field.readAs(`a size such as '512MB' or '2GB', of at least ${LEAST_MEMORY_MB} MB`, (value) => {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) ?(?:([kmg])i?)?b?$/i.exec(String(value).trim()) ?? [];
  const bytes = Math.round(Number(amount) * 1024 ** (unit ? 'kmg'.indexOf(unit.toLowerCase()) + 1 : 0));
  return bytes >= LEAST_MEMORY_MB * MB ? bytes : undefined;
});

export const sandboxSettings = z.strictObject({
  /** Such as `'2GB'`. 512 MB by default. */
  memory: memoryBytes.optional(),
  /** In cores. 1 by default. Without cgroups, it is a cap on CPU time of `cpu` times the timeout. */
  cpu: field.number('a number of cores, such as 0.2 or 2', (value) => value >= 0.01 && value <= 1024).optional(),
  /** Processes and threads together. 64 by default. Node starts about ten. */
  processes: field.count.optional(),
  /** Further files and folders that it may read. */
  read: field.listOf(field.name).optional(),
  write: field.listOf(field.name).optional(),
  env: field
    .listOf(field.readAs('the name of a variable', (value) => /^[A-Za-z_]\w*$/.exec(String(value))?.[0]))
    .optional(),
  network: field
    .listOf(field.readAs("a host such as 'api.example.com', '*.example.com' or 'db.internal:5432'", parseDestination))
    .optional(),
  exec: field.flag.optional(),
});

export const sandboxSchema = field.oneOf([sandboxSettings, field.flag], (value) =>
  isRecord(value) ? sandboxSettings : field.flag,
);

// Without quotes, YAML reads 1.10 as 1.1, and {name} as a map.
const word = field.readAs('text, in quotes', (value) =>
  typeof value === 'string' || Number.isSafeInteger(value) ? String(value) : undefined,
);

export const processSchema = z.strictObject({
  command: field.name,
  args: field.listOf(word).optional(),
  stdin: field.text.optional(),
  output: field
    .readAs("'text' or 'json'", (value) => (['text', 'json'] as const).find((it) => it === value))
    .optional(),
  noEffectCodes: field.listOf(field.count).optional(),
});

const moduleExport = z.strictObject({ path: field.name, export: field.name.optional() });
const modulePath = field.readAs<z.output<typeof moduleExport>>('the path of a .js or .ts module', (value) =>
  typeof value === 'string' && value !== '' ? { path: value } : undefined,
);

export const moduleSchema = field.oneOf([moduleExport, modulePath], (value) =>
  isRecord(value) ? moduleExport : modulePath,
);

export const processKind: Kind<z.output<typeof processSchema>, ConfinedTool> = async (...given) =>
  (await import('../kinds/process.ts')).implementProcess(...given);

export const moduleKind: Kind<z.output<typeof moduleSchema>, ConfinedTool> = async (...given) =>
  (await import('../kinds/module.ts')).implementModule(...given);

type OneOrMany<T> = T | readonly T[];

/** Widens or narrows a tool's limits. `false` runs it as trusted code, with none. */
export type SandboxConfig =
  | boolean
  | {
      /** Such as `'2GB'`. 512 MB by default. */
      memory?: string | number;
      /** In cores. 1 by default. Without cgroups, it is a cap on CPU time of `cpu` times the timeout. */
      cpu?: number;
      /** Processes and threads together. 64 by default. Node starts about ten. */
      processes?: number;
      /** Further files and folders that it may read. */
      read?: OneOrMany<string>;
      /** Those that it may change. They must exist, and may not hold the store. */
      write?: OneOrMany<string>;
      /** The names of the environment variables to pass on. */
      env?: OneOrMany<string>;
      /** Each is `host`, `*.domain` or `host:port`. */
      network?: OneOrMany<string>;
      /** Lets a module start programs. */
      exec?: boolean;
    };

export type ProcessConfig = {
  /** The program to start. */
  command: string;
  /**
   * `{name}` stands for an argument. No shell reads them. A word that is only a placeholder is left out with its
   * argument, and becomes several for a list. A value may start with `-` only if it is a number or follows `--`.
   */
  args?: readonly (string | number)[];
  /** By default, the arguments as JSON. */
  stdin?: string;
  /** How standard output becomes the result. As text by default. It may have 16 MB. */
  output?: 'text' | 'json';
  /** Exit codes which say that nothing happened. */
  noEffectCodes?: OneOrMany<number>;
};

export type ModuleConfig =
  | string
  | {
      /** The file that holds the function. */
      path: string;
      /** The function's name, unless it is the default export. */
      export?: string;
    };
