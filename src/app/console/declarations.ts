// The tools that admins add over HTTP. Each declaration is a file in a folder that the registry watches.
import { hash } from 'node:crypto';
import { readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import type { Tool } from '../../tools/tool.ts';
import type { ServerHost } from '../server/host.ts';
import { agentTag } from './config.ts';
import {
  draftOf,
  entriesOf,
  exportOf,
  isAgentTag,
  type NewDeclaration,
  outline,
  ownTag,
  readPlain,
  tagsOf,
} from './drafts.ts';
import { type Trial, tryTool, withTools } from './trial.ts';
import { type Allowance, type Entry, refuse } from './vetting.ts';

export type Declaration = { name: string; version: string; yaml: string; agents: string[]; tools: string[] };

/** By file name. A file without content is to be removed. */
type Files = Map<string, string | undefined>;

/** The change that was begun last. All tenants take turns, since they share the registry. */
const turns = new WeakMap<ServerHost, Promise<unknown>>();

const withTags = (entry: Entry, tags: string[]): Entry => ({ ...entry, tags: [...new Set(tags)] });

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

  /** A declaration that is replaced stays with its agents. */
  async put(name: string, given: NewDeclaration, version?: string): Promise<Declaration> {
    const { entries, document } = draftOf(name, given, this.allowance, this.#documentOf(name));
    await this.#change(name, version, async () => {
      const agents = (await this.#entries(name)).flatMap(tagsOf).filter(isAgentTag);
      const kept = entries.map((entry) => withTags(entry, [...tagsOf(entry), ...agents]));
      return new Map([
        [this.#documentOf(name), document],
        [this.#fileOf(name), stringify(kept)],
      ]);
    });
    return this.#describe(name);
  }

  /** What `put` would add. A document has no tools until it has a base URL and an operation. */
  async preview(name: string, given: NewDeclaration) {
    const { operations, choices } = outline(given);
    const isWhole = !choices || (choices.baseUrl && choices.operations?.length);
    const describe = (tools: Tool[]) =>
      tools.map(({ spec, effect, permissions = [] }) => ({ ...spec, effect, permissions: [...permissions] }));
    return { operations, choices, tools: isWhole ? await this.#withDraft(name, given, describe) : [] };
  }

  try(name: string, given: NewDeclaration, trial: Trial, user: User): Promise<unknown> {
    return this.#withDraft(name, given, (tools) => tryTool(tools, trial, user));
  }

  #withDraft<T>(name: string, given: NewDeclaration, use: (tools: Tool[]) => T | Promise<T>): Promise<T> {
    const { entries, document } = draftOf(name, given, this.allowance, this.#documentOf(name));
    return withTools(
      this.#host.deployment.tools,
      [
        [this.#fileOf(name), stringify(entries)],
        [this.#documentOf(name), document],
      ],
      use,
    );
  }

  async giveTo(name: string, agents: string[], version?: string): Promise<Declaration> {
    const known = [...this.#host.deployment.agents.keys()];
    const stray = agents.find((agent) => !known.includes(agent));
    if (stray) throw new LongreinError('unknown_agent', `There is no agent "${stray}".`, `Use ${known.join(', ')}.`);
    await this.#change(name, version, async () => {
      await this.#require(name);
      const tagged = (await this.#entries(name)).map((entry) =>
        withTags(entry, [...tagsOf(entry).filter((tag) => !isAgentTag(tag)), ...agents.map(agentTag)]),
      );
      return new Map([[this.#fileOf(name), stringify(tagged)]]);
    });
    return this.#describe(name);
  }

  remove(name: string, version?: string): Promise<void> {
    return this.#change(name, version, async () => {
      await this.#require(name);
      return new Map([this.#fileOf(name), this.#documentOf(name)].map((file) => [file, undefined]));
    });
  }

  #read(file: string): Promise<string | undefined> {
    return readFile(join(this.allowance.folder, file), 'utf8').catch(() => undefined);
  }

  async #entries(name: string): Promise<Entry[]> {
    return entriesOf(readPlain((await this.#read(this.#fileOf(name))) ?? '[]')) as Entry[];
  }

  /** Empty if there is no such declaration. */
  async #versionOf(name: string): Promise<string> {
    const [text, document] = [await this.#read(this.#fileOf(name)), await this.#read(this.#documentOf(name))];
    return text === undefined ? '' : hash('sha256', text + (document ?? '')).slice(0, 16);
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
      version: await this.#versionOf(name),
      yaml: exportOf({ entries: await this.#entries(name), document: await this.#read(this.#documentOf(name)) }),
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
  #change(name: string, version: string | undefined, make: () => Promise<Files>): Promise<void> {
    const { tools } = this.#host.harness();
    const changing = (turns.get(this.#host) ?? Promise.resolve()).then(async () => {
      if (version !== undefined && version !== (await this.#versionOf(name))) {
        const problem = `The declaration "${name}" has changed since you looked, so nothing was done.`;
        throw new LongreinError('declaration_changed', problem, 'Look at it again.');
      }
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
