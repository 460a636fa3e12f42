// A declaration on its way in or out: from what an admin sent to the entries that are stored, and back.
import { parse, stringify } from 'yaml';
import { messageOf } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import { suggest } from '../../base/spelling.ts';
import { effectOfMethod } from '../../tools/kinds/http/client.ts';
import type { OpenApiDocument } from '../../tools/kinds/openapi/document.ts';
import { listOperations } from '../../tools/kinds/openapi/operations.ts';
import { agentTag } from './config.ts';
import { type Choices, choices } from './schemas.ts';
import { type Allowance, type Entry, refuse, vetDocument, vetEntry } from './vetting.ts';

export type NewDeclaration = Choices & { text: string };
export type OperationInfo = { name: string; method: string; path: string; isWrite: boolean };
export type Draft = { entries: Entry[]; document?: string };

/** An OpenAPI document keeps the admin's choices under this key, so that its export is whole. */
const CHOICES = 'x-longrein';

export const ownTag = (name: string): string => `console:${name}`;
export const tagsOf = (entry: Entry): string[] => [entry.tags ?? []].flat() as string[];
export const isAgentTag = (tag: string): boolean => `${tag}`.startsWith(agentTag(''));
const isOwnTag = (tag: string): boolean => `${tag}`.startsWith(ownTag(''));

/** No role has it until the config says so. */
const permissionToWrite = (name: string): string => `call:${name}`;

/** By way of JSON, so that what is checked and written has no aliases, merges or types of YAML's own. */
export function readPlain(text: string): unknown {
  try {
    return JSON.parse(JSON.stringify(parse(text, { merge: true, logLevel: 'error' })));
  } catch (error) {
    const [place = ''] = / at line \d+/.exec(messageOf(error)) ?? [];
    return refuse(`The file is not YAML or JSON${place}.`, 'Mend it, and add it again.');
  }
}

export const entriesOf = (value: unknown): unknown[] =>
  [isRecord(value) && !('name' in value) && value.tools ? value.tools : value].flat();

const isDocument = (value: unknown): value is Entry =>
  isRecord(value) && 'info' in value && ('openapi' in value || 'swagger' in value);

function operationsOf(document: Entry): (OperationInfo & { id: string })[] {
  vetDocument(document);
  try {
    return listOperations(document as OpenApiDocument).map(({ name, id, method, path }) => {
      return { name, id, method, path, isWrite: effectOfMethod(method) !== 'read' };
    });
  } catch (error) {
    return refuse(`The OpenAPI document cannot be used: ${messageOf(error)}.`, 'Mend it, and add it again.');
  }
}

/** What is not said is taken from an exported document. Without that, the reads are chosen. */
function choicesFor(document: Entry, given: Choices): Choices & { operations: string[] } {
  const kept = choices.safeParse(document[CHOICES] ?? {}).data ?? refuse(`${CHOICES} is damaged.`, 'Take it out.');
  const reads = operationsOf(document).flatMap(({ name, isWrite }) => (isWrite ? [] : name));
  return { ...kept, ...given, operations: given.operations ?? kept.operations ?? reads };
}

/** For an OpenAPI document, what there is to choose from, and what is chosen. */
export function outline({ text, ...given }: NewDeclaration): { operations?: OperationInfo[]; choices?: Choices } {
  const value = readPlain(text);
  if (!isDocument(value)) return {};
  return { operations: operationsOf(value).map(({ id: _id, ...rest }) => rest), choices: choicesFor(value, given) };
}

function draftOfDocument(name: string, document: Entry, given: Choices, allowance: Allowance, file: string): Draft {
  const chosen = choicesFor(document, given);
  const { baseUrl, secret, prefix, operations, permissions, writePermissions = [permissionToWrite(name)] } = chosen;
  const all = operationsOf(document);
  const names = all.map((each) => each.name);
  if (!baseUrl) refuse('An OpenAPI document needs a base URL.', "Give the service's address.");
  if (operations.length === 0) refuse('No operation is chosen.', 'Choose one or more. Writes are left out otherwise.');
  const stray = operations.find((each) => !names.includes(each));
  if (stray) refuse(`The document has no operation "${stray}".`, suggest(stray, names));
  // The filter goes by ids too, and would let the twin in.
  const twin = all.find((each) => operations.includes(each.id) && !operations.includes(each.name));
  if (twin) refuse(`Two operations have the id "${twin.id}".`, 'Give each its own.');

  const writes = all.filter((each) => each.isWrite && operations.includes(each.name));
  const entry = {
    openapi: file,
    base_url: baseUrl,
    filter: { operations },
    ...(prefix && { prefix }),
    ...(permissions?.length && { permissions }),
    ...(secret && { auth: { bearer: `\${${secret}}` } }),
  };
  const overrides = Object.fromEntries(writes.map((each) => [each.name, { permissions: [...writePermissions] }]));
  return {
    entries: [vetEntry({ ...entry, overrides }, allowance, true)],
    document: vetDocument({ ...document, [CHOICES]: chosen }),
  };
}

function closingWrites(name: string, entry: Entry): Entry {
  const { method = 'GET' } = entry.http as { method?: string };
  const isRead = entry.effect ? entry.effect === 'read' : effectOfMethod(method.toUpperCase()) === 'read';
  return isRead || entry.approval || entry.permissions ? entry : { ...entry, permissions: [permissionToWrite(name)] };
}

/** `file` is the name under which an OpenAPI document will lie beside the entries. */
export function draftOf(name: string, { text, ...given }: NewDeclaration, allowance: Allowance, file: string): Draft {
  const value = readPlain(text);
  const { entries, document } = isDocument(value)
    ? draftOfDocument(name, value, given, allowance, file)
    : { entries: entriesOf(value).map((entry) => closingWrites(name, vetEntry(entry, allowance, false))) };
  if (entries.length === 0) refuse('The file declares no tool.', 'Write one, or a list of them.');
  const marked = entries.map((entry) => {
    const tags = [...tagsOf(entry).filter((tag) => !isOwnTag(tag)), ownTag(name)];
    return { ...entry, tenant: allowance.tenant, tags };
  });
  return { entries: marked, document };
}

/** What can be added again, here or on another server. It leaves out this server's tenant and agents. */
export function exportOf({ entries, document }: Draft): string {
  if (document) {
    const kept = { [CHOICES]: { baseUrl: entries[0]?.base_url }, ...(JSON.parse(document) as Entry) };
    return stringify(kept, { aliasDuplicateObjects: false });
  }
  return stringify(
    entries.map((entry) => {
      const tags = tagsOf(entry).filter((tag) => !isOwnTag(tag) && !isAgentTag(tag));
      return { ...entry, tenant: undefined, tags: tags.length > 0 ? tags : undefined };
    }),
  );
}
