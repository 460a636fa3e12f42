// The tools that admins add over HTTP. Each declaration is a file in a folder that the registry watches.
import { hash } from 'node:crypto';
import { readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { LongreinError, messageOf } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import type { ServerHost } from '../server/host.ts';
import { agentTag } from './config.ts';
import { type Allowance, type Entry, refuse, vetDocument, vetEntry } from './vetting.ts';

export type Declaration = { name: string; yaml: string; agents: string[]; tools: string[] };
export type NewDeclaration = { text: string; baseUrl?: string; secret?: string };

/** By file name. A file without content is to be removed. */
type Files = Map<string, string | undefined>;

/** The change that was begun last. All tenants take turns, since they share the registry. */
const turns = new WeakMap<ServerHost, Promise<unknown>>();

const ownTag = (name: string): string => `console:${name}`;
const tagsOf = (entry: Entry): string[] => [entry.tags ?? []].flat() as string[];

/** By way of JSON, so that what is checked and written has no aliases, merges or types of YAML's own. */
function readPlain(text: string): unknown {
  try {
    return JSON.parse(JSON.stringify(parse(text, { merge: true, logLevel: 'error' })));
  } catch (error) {
    return refuse(`The file is not YAML or JSON: ${messageOf(error)}`, 'Mend it, and add it again.');
  }
}

const entriesOf = (value: unknown): unknown[] =>
  [isRecord(value) && !('name' in value) && value.tools ? value.tools : value].flat();

/** One tenant's, or those of no tenant, which hold for all. */
export class Declarations {
  readonly #host: ServerHost;
  readonly allowance: Allowance;
  /** Sets a tenant's files apart. A declaration's name has no dot. */
  readonly #suffix: string;

  constructor(host: ServerHost, allowance: Allowance) {
    [this.#host, this.allowance] = [host, allowance];
    this.#suffix = allowance.tenant === undefined ? '' : `.${hash('sha256', allowance.tenant).slice(0, 24)}`;
  }

  readonly #fileOf = (name: string): string => `${name}${this.#suffix}.yaml`;
  readonly #documentOf = (name: string): string => `${name}${this.#suffix}.openapi.json`;

  async list(): Promise<Declaration[]> {
    const names = (await readdir(this.allowance.folder)).flatMap((file) => {
      const [name] = /^[\w-]+/.exec(file) ?? [];
      return name && file === this.#fileOf(name) ? [name] : [];
    });
    return Promise.all(names.toSorted().map((name) => this.#describe(name)));
  }

  async put(name: string, { text, baseUrl, secret }: NewDeclaration): Promise<Declaration> {
    const value = readPlain(text);
    const isOpenApi = isRecord(value) && 'info' in value && ('openapi' in value || 'swagger' in value);
    const auth = secret && { bearer: `\${${secret}}` };
    const given = isOpenApi
      ? [{ openapi: this.#documentOf(name), base_url: baseUrl, ...(auth && { auth }) }]
      : entriesOf(value);
    if (isOpenApi && !baseUrl) refuse('An OpenAPI document needs a base URL.', "Give the service's address.");
    if (given.length === 0) refuse('The file declares no tool.', 'Write one, or a list of them.');
    const entries = given
      .map((entry) => vetEntry(entry, this.allowance, isOpenApi))
      .map((entry) => ({
        ...entry,
        tenant: this.allowance.tenant,
        tags: [...new Set([...tagsOf(entry), ownTag(name)])],
      }));
    const files: Files = new Map([[this.#documentOf(name), isOpenApi ? vetDocument(value) : undefined]]);
    await this.#change(name, async () => files.set(this.#fileOf(name), stringify(entries)));
    return this.#describe(name);
  }

  async giveTo(name: string, agents: string[]): Promise<Declaration> {
    const known = [...this.#host.deployment.agents.keys()];
    const stray = agents.find((agent) => !known.includes(agent));
    if (stray) throw new LongreinError('unknown_agent', `There is no agent "${stray}".`, `Use ${known.join(', ')}.`);
    await this.#change(name, async () => {
      const entries = entriesOf(readPlain(await this.#require(name))) as Entry[];
      const others = (entry: Entry) => tagsOf(entry).filter((tag) => !tag.startsWith(agentTag('')));
      const tagged = entries.map((entry) => ({ ...entry, tags: [...others(entry), ...agents.map(agentTag)] }));
      return new Map([[this.#fileOf(name), stringify(tagged)]]);
    });
    return this.#describe(name);
  }

  remove(name: string): Promise<void> {
    return this.#change(name, async () => {
      await this.#require(name);
      return new Map([this.#fileOf(name), this.#documentOf(name)].map((file) => [file, undefined]));
    });
  }

  #read(file: string): Promise<string | undefined> {
    return readFile(join(this.allowance.folder, file), 'utf8').catch(() => undefined);
  }

  async #require(name: string): Promise<string> {
    const text = await this.#read(this.#fileOf(name));
    if (text !== undefined) return text;
    throw new LongreinError('declaration_not_found', `There is no declaration "${name}".`, 'List them first.');
  }

  async #describe(name: string): Promise<Declaration> {
    const { tools: registry, agents } = this.#host.deployment;
    const tools = registry.select([`tag:${ownTag(name)}`]).filter((tool) => tool.tenant === this.allowance.tenant);
    return {
      name,
      yaml: await this.#require(name),
      agents: [...agents.keys()].filter((agent) => tools.some((tool) => tool.tags?.includes(agentTag(agent)))),
      tools: tools.map((tool) => tool.name),
    };
  }

  async #write(files: Files): Promise<void> {
    const { folder } = this.allowance;
    for (const [file, content] of files) {
      if (content === undefined) await rm(join(folder, file), { force: true });
      else
        await writeFile(join(folder, `.${file}`), content).then(() =>
          rename(join(folder, `.${file}`), join(folder, file)),
        );
    }
  }

  /** One at a time. What the registry refuses is taken back, since it would keep the next start from succeeding. */
  #change(name: string, make: () => Promise<Files>): Promise<void> {
    const { tools } = this.#host.harness();
    const changing = (turns.get(this.#host) ?? Promise.resolve()).then(async () => {
      const files = await make();
      const before: Files = new Map();
      for (const file of files.keys()) before.set(file, await this.#read(file));
      const known = (await tools.reload()).errors.filter((error) => !error.includes(this.#fileOf(name)));
      await this.#write(files);
      const problem = (await tools.reload()).errors.find((error) => !known.includes(error));
      if (!problem) return;
      await this.#write(before);
      await tools.reload();
      refuse(problem.replaceAll(this.allowance.folder, '.'), 'Nothing was changed.');
    });
    turns.set(
      this.#host,
      changing.catch(() => {}),
    );
    return changing;
  }
}
