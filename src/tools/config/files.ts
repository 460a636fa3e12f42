// Finding and reading the files that hold tools.
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { check } from '../../base/config/check.ts';
import { importModule, readYaml } from '../../base/config/files.ts';
import { configError, objectSource, type Path, type Source } from '../../base/config/source.ts';
import { isRecord } from '../../base/json.ts';
import type { Kinds } from './kinds.ts';
import { definition, type InlineEntry, schemasFor } from './schema.ts';

export type Placed = { entry: InlineEntry; source: Source; path: Path };

/** For each file, a text that changes when the file does. */
export type Stamps = Map<string, string>;

/** The file itself, or a folder's YAML files at any depth. Modules in a folder are tools' code, and are left alone. */
export async function stampFiles(path: string, wanted = /\.ya?ml$/i, mostEntries = Infinity): Promise<Stamps> {
  const stamps: Stamps = new Map();
  const seen = new Set<string>();
  let entries = 0;
  async function visit(at: string): Promise<void> {
    const isWanted = at === path || wanted.test(at);
    const stats = isWanted ? await stat(at) : await stat(at).catch(() => undefined);
    if (isWanted && stats?.isFile()) stamps.set(at, `${stats.ino}/${stats.size}/${stats.mtimeMs}/${stats.ctimeMs}`);
    // A link may lead back to a folder above it.
    if (!stats?.isDirectory() || seen.has(`${stats.dev}/${stats.ino}`)) return;
    seen.add(`${stats.dev}/${stats.ino}`);
    const names = (await readdir(at)).filter((name) => !name.startsWith('.') && name !== 'node_modules');
    // A Python environment, whatever it is called.
    if (names.includes('pyvenv.cfg')) return;
    if ((entries += names.length) > mostEntries)
      throw new Error(`${path} holds over ${mostEntries} files. Give the config a folder of its own.`);
    for (const name of names.toSorted()) await visit(join(at, name));
  }
  await visit(path);
  return stamps;
}

const isApiDocument = (value: unknown): boolean =>
  isRecord(value) && 'info' in value && ('openapi' in value || 'swagger' in value);

/** A file holds one entry, a list of them, or that list under `tools`. */
export async function readDeclarations(file: string, isInFolder: boolean, kinds: Kinds): Promise<Placed[]> {
  const { inlineEntry } = schemasFor(kinds);
  const list = z.array(inlineEntry);
  const { value, source } = await readYaml(file);
  const placed = (entries: InlineEntry[], ...path: Path): Placed[] =>
    entries.map((entry, index) => ({ entry, source, path: [...path, index] }));
  if (Array.isArray(value)) return placed(check(list, value, source));
  if (!isRecord(value)) throw configError(source, [], 'the file declares no tool.', 'Write one, or a list of them.');
  if (isApiDocument(value)) {
    if (isInFolder) return [];
    throw configError(source, [], 'this is an OpenAPI document.', 'List it as `{ openapi: PATH }`.');
  }
  if ('tools' in value && !('name' in value))
    return placed(check(z.strictObject({ tools: list }), value, source).tools, 'tools');
  return [{ entry: check(inlineEntry, value, source), source, path: [] }];
}

export async function importDefinitions(file: string, source: Source): Promise<Placed[]> {
  const exported = new Set(Object.values(await importModule(file)).flat());
  const tools = [...exported].filter((value) => isRecord(value) && 'execute' in value);
  const own = objectSource(file, source.folder);
  return tools.map((tool) => ({ entry: check(definition, tool, own), source: own, path: [] }));
}
