// The keys and what they take come from the schema that checks a config, and their meaning from the comments on its keys.
import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import * as z from 'zod';
import { configSchemaWith } from '../../src/app/config/config.ts';
import { PLUGINS } from '../../src/app/wiring.ts';
import { branchesOf } from '../../src/base/config/fields.ts';
import { page, table } from './markdown.js';
import { docCommentOf, files, nodes } from './syntax.js';

/** The pages that explain top-level keys, besides one that has the key's own name. */
const PAGES = {
  configuration: ['store', 'key', 'configVersion'],
  models: ['tiers', 'budgets', 'embedder'],
  tools: ['reloadTools', 'retry', 'roles'],
  'tool-kinds': ['tools', 'credentials'],
  sandbox: ['tools'],
  'ready-made-tools': ['tools'],
  runs: ['limits', 'resolveUser'],
  teams: ['agents'],
  guardrails: ['agents'],
  context: ['agents', 'attachments'],
  schedules: ['events'],
  'sensitive-data': ['pii'],
  audit: ['alerts', 'retention'],
  server: ['auth'],
  deployment: ['revision', 'reload', 'artifacts'],
  backup: ['erasures'],
  evals: ['canaries'],
};

const linksFor = (key) =>
  [key, ...Object.keys(PAGES).filter((name) => PAGES[name].includes(key))]
    .filter((name) => existsSync(resolve(import.meta.dirname, `../../docs/${name}.md`)))
    .map((name) => `[${name.replaceAll('-', ' ')}](../${name}.md)`);

const fileAt = (path) => files.find((file) => file.path === path);

/** The types and constants that a name stands for in a file. */
function declarationsOf(name, file) {
  const specifier = file.nodes.find(({ local, parent }) => local?.name === name && parent.source);
  const origin = specifier && fileAt(resolve(dirname(file.path), specifier.parent.source.value));
  if (origin) return declarationsOf(name, origin);
  return file.nodes.filter(({ id, type, name: own }) => (type === 'TSTypeParameter' ? own : id)?.name === name);
}

/** `field.limits` is `limits` in the module that was imported as `field`. */
function referentsOf(node) {
  if (node.type === 'Identifier') return declarationsOf(node.name, node.file);
  const [left, right] = [node.object ?? node.left, node.property ?? node.right];
  const space = node.file.nodes.find(
    ({ type, local }) => type === 'ImportNamespaceSpecifier' && local.name === left?.name,
  );
  const origin = space && fileAt(resolve(dirname(node.file.path), space.parent.source.value));
  return origin ? declarationsOf(right.name, origin) : [left];
}

// prettier-ignore
const PARTS = [
  'init', 'callee', 'arguments', 'argument', 'properties', 'elements', 'expression', 'typeName', 'exprName', 'typeArguments',
  'params', 'typeAnnotation', 'types', 'elementType', 'members', 'body', 'extends', 'objectType', 'constraint', 'trueType',
];

/** The keys of all the objects that a schema or a type may be, or hold a list or a map of. */
function propertiesOf(node, seen = new Set()) {
  if (!node || seen.has(node) || /Function/.test(node.type)) return [];
  if (['Property', 'TSPropertySignature', 'TSMethodSignature'].includes(node.type)) return [node];
  seen.add(node);
  const isName = ['Identifier', 'MemberExpression', 'TSQualifiedName'].includes(node.type);
  return (isName ? referentsOf(node) : PARTS.flatMap((key) => node[key])).flatMap((each) => propertiesOf(each, seen));
}

/** The keys that the plug-ins declare at a place. */
const pluginKeys = (place) =>
  nodes
    .filter(({ callee }) => callee?.name === 'definePlugin')
    .flatMap((call) => named(propertiesOf(call.arguments[0]), place))
    .flatMap(({ value }) => propertiesOf(value));

const valuesOf = (name) => nodes.filter(({ id }) => id?.name === name).flatMap((each) => propertiesOf(each));

/** Where keys come from a list or a type argument, which `propertiesOf` does not follow. */
const KEYS_FROM_ELSEWHERE = {
  agents: () => pluginKeys('agentConfig'),
  'tools[].endpoints': () => valuesOf('Runs'),
  'tools[].with': () => valuesOf('READY_MADE').flatMap(({ value }) => propertiesOf(value)),
};

/** A field says what it takes when it is given something else. */
function expectationOf(schema) {
  if (schema instanceof z.ZodEnum || schema instanceof z.ZodLiteral)
    return [...(schema.options ?? schema.values)].map((value) => `\`${value}\``).join(', ');
  const expected = /expected (.*?)(, received \w+)?$/.exec(schema.safeParse(Symbol()).error?.issues[0].message)?.[1];
  if (expected?.startsWith('milliseconds, or a duration')) return 'a duration';
  if (/^(a name$|string$|text( \(|, in quotes))/.test(expected)) return 'text';
  return { boolean: 'true or false', number: 'a number' }[expected] ?? expected ?? 'any value';
}

const takes = (schema) => [...new Set(branchesOf(schema).map(describe))];

function describe(branch) {
  if (branch instanceof z.ZodArray) return `a list: ${takes(branch.element).join(' or ')}`;
  if (branch instanceof z.ZodRecord) return `a map: ${takes(branch.valueType).join(' or ')}`;
  return branch instanceof z.ZodObject ? 'an object' : expectationOf(branch);
}

/** The keys directly below a schema, each as `[path's end, key, schema]`. */
const keysOf = (schema, prefix = '') =>
  branchesOf(schema).flatMap((branch) => {
    if (branch instanceof z.ZodArray) return keysOf(branch.element, `${prefix}[]`);
    if (branch instanceof z.ZodRecord) return keysOf(branch.valueType, `${prefix}.NAME`);
    return Object.entries(branch.shape ?? {}).map(([key, field]) => [`${prefix}.${key}`, key, field]);
  });

/** A key with all that lie below it. */
function treeOf(path, schemas, properties) {
  const inner = properties.flatMap(({ typeAnnotation, value }) => propertiesOf(typeAnnotation ?? value));
  inner.push(...(KEYS_FROM_ELSEWHERE[path]?.() ?? []));
  const below = Map.groupBy(
    schemas.flatMap((schema) => keysOf(schema)),
    ([end]) => end,
  );
  return {
    path,
    value: [...new Set(schemas.flatMap(takes))].join('; or '),
    meaning: [...new Set(properties.map(docCommentOf).filter(Boolean))].join(' '),
    shape: [...below.keys()].join(),
    children: [...below].map(([end, fields]) =>
      treeOf(
        path + end,
        fields.map((field) => field[2]),
        named(inner, fields[0][1]),
      ),
    ),
  };
}

const named = (properties, name) => properties.filter(({ key }) => key.name === name);

/** Keys that come in several places are listed once, at the place nearest to the top. */
function homesOf(trees) {
  const homes = new Map();
  for (let level = trees; level.length > 0; level = level.flatMap(({ children }) => children))
    for (const { shape, path } of level) if (shape.includes(',') && !homes.has(shape)) homes.set(shape, path);
  return homes;
}

function rowsOf({ path, value, meaning, shape, children }, homes) {
  const home = homes.get(shape) ?? path;
  if (home !== path) return [[`\`${path}\``, `as \`${home}\``, meaning]];
  return [[`\`${path}\``, value, meaning], ...children.flatMap((child) => rowsOf(child, homes))];
}

export function configPage() {
  const home = fileAt(resolve(import.meta.dirname, '../../src/app/config/config.ts'));
  const properties = [...declarationsOf('Config', home).flatMap((each) => propertiesOf(each)), ...pluginKeys('config')];
  const trees = Object.entries(configSchemaWith(Object.values(PLUGINS)).shape).map(([key, schema]) =>
    treeOf(key, [schema], named(properties, key)),
  );
  const homes = homesOf(trees);
  const sections = trees.flatMap((tree) => {
    const key = tree.path;
    const links = linksFor(key);
    const rows = rowsOf(tree, homes);
    return [
      `## ${key}`,
      ...(links.length > 0 ? [`See ${links.join(', ')}.`] : []),
      table(['Key', 'Takes', 'Meaning'], rows),
    ];
  });
  return page(
    'Config keys',
    'Every key that a [config](../configuration.md) takes. In YAML they are written in snake_case. `NAME` is a name of your own, and `[]` an item of a list.',
    ...sections,
  );
}
