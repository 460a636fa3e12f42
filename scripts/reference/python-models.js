// Python's types for the schemas of the OpenAPI document.

/** Python's keywords, the types that annotations use, and pydantic's own members. */
const RESERVED = new Set(
  `and as assert async await break class continue def del elif else except finally for from global if import in is
  lambda nonlocal not or pass raise return try while with yield self bool datetime dict float int list str construct
  copy json schema validate`.split(/\s+/),
);
const SCALARS = { string: 'str', integer: 'int', number: 'float', boolean: 'bool', null: 'None' };
/** A nested type is named after its place, unless it is named here. */
const NAMES = { RunUsage: 'Usage', WaitActionsItem: 'Action', SearchMemoryResultItem: 'FoundMemory' };
const ALIASES = new Set(['Action', 'RunStatus', 'WaitKind']);
const BASES = { FoundMemory: 'Memory' };
/** Where Python's type is not the one that the schema suggests. */
const FIELDS = {
  'Memory.source': 'dict[str, Any]',
  'Memory.at': 'str',
  'Memory.recordedAt': 'str',
  'Task.attachments': 'list[Attachment]',
  'Task.delay': 'timedelta | str',
  'Usage.inputTokens': 'int',
  'Usage.outputTokens': 'int',
  'Usage.cachedTokens': 'int',
};
/** Tools are given these too, so they are in call.py. */
const SHARED = new Set(['Artifact', 'User']);
const USER_KEYS = new Set(['id', 'tenant', 'roles', 'claims']);

export const HEADER = '# Generated from the routes by `npm run reference`.\n# fmt: off\n';

export const snake = (name) =>
  name
    .replaceAll(/([a-z\d])([A-Z])/g, '$1_$2')
    .replaceAll(/[\W_]+/g, '_')
    .replace(/^_/, '')
    .toLowerCase();
export const pascal = (name) => snake(name).replaceAll(/(?:^|_)(.)/g, (_, letter) => letter.toUpperCase());
export const identifier = (name) => (RESERVED.has(snake(name)) ? `${snake(name)}_` : snake(name));
export const optional = (type) => (/^(Any|object)$|\| None$/.test(type) ? type : `${type} | None`);

const literal = (value) =>
  ({ true: 'True', false: 'False', null: 'None' })[JSON.stringify(value)] ?? JSON.stringify(value);

function union(types, anything) {
  if (types.includes(anything)) return anything;
  return [...new Set(types)].sort((a, b) => (a === 'None') - (b === 'None')).join(' | ');
}

const choicesOf = (schema) => schema.enum ?? ('const' in schema ? [schema.const] : undefined);
const variantsOf = (schema) =>
  schema.anyOf ??
  schema.oneOf ??
  (Array.isArray(schema.type) ? schema.type.map((type) => ({ ...schema, type })) : undefined);
const isUser = ({ properties }) =>
  'id' in properties && 'tenant' in properties && Object.keys(properties).every((key) => USER_KEYS.has(key));

export class Models {
  #schemas;
  /** Source by name. */
  #classes = new Map();
  #aliases = new Map();
  #namesByShape = new Map();
  #inlining = new Set();

  constructor(schemas) {
    this.#schemas = schemas;
    // First, so that the shapes which they share with others have their names.
    for (const name of ['Run', 'Wait']) this.answered({ $ref: name });
  }

  resolve(schema) {
    return schema.$ref ? this.#schemas[schema.$ref.split('/').at(-1)] : schema;
  }

  get names() {
    return [...this.#classes.keys(), ...this.#aliases.keys(), ...SHARED];
  }

  /** The type of what a caller gives. An object is sent as it is. */
  given(reference) {
    const schema = this.resolve(reference);
    const [choices, variants] = [choicesOf(schema), variantsOf(schema)];
    if (choices?.join() === 'true,false') return 'bool';
    if (choices) return `Literal[${choices.map(literal).join(', ')}]`;
    if (variants?.every(choicesOf)) return this.given({ enum: [...new Set(variants.flatMap(choicesOf))] });
    if (variants)
      return union(
        variants.map((each) => this.given(each)),
        'object',
      );
    if (schema.type === 'array') return `Sequence[${schema.items?.$ref ? 'object' : this.given(schema.items ?? {})}]`;
    if (schema.type === 'object') return 'Mapping[str, object]';
    return schema.format === 'date-time' ? 'datetime | str' : (SCALARS[schema.type] ?? 'object');
  }

  /** The type of what the server answers. `place` names a class that it needs. */
  answered(schema, place) {
    if (schema.$ref) return this.#referred(schema);
    const name = NAMES[place] ?? place;
    const [choices, variants] = [choicesOf(schema), variantsOf(schema)];
    if (choices) {
      const type = `Literal[${choices.map(literal).join(', ')}]`;
      if (ALIASES.has(name)) this.#aliases.set(name, type);
      return ALIASES.has(name) ? name : type;
    }
    if (variants) {
      const tagOf = ({ properties = {} }) =>
        Object.values(properties).find((each) => typeof each.const === 'string')?.const;
      return union(
        variants.map((each) => this.answered(each, name + pascal(tagOf(each) ?? ''))),
        'Any',
      );
    }
    if (schema.type === 'array') return `list[${this.answered(schema.items || {}, `${name}Item`)}]`;
    if (Object.keys(schema.properties ?? {}).length > 0) return isUser(schema) ? 'User' : this.#model(schema, name);
    if (schema.type === 'object')
      return `dict[str, ${this.answered(schema.additionalProperties || {}, `${name}Value`)}]`;
    return schema.format === 'date-time' ? 'datetime' : (SCALARS[schema.type] ?? 'Any');
  }

  #referred(reference) {
    const name = pascal(reference.$ref.split('/').at(-1));
    if (SHARED.has(name) || this.#classes.has(name)) return name;
    // A schema that holds itself and is no class, such as any JSON value.
    if (this.#inlining.has(name)) return 'Any';
    this.#inlining.add(name);
    const type = this.answered(this.resolve(reference), name);
    this.#inlining.delete(name);
    return type;
  }

  #model({ properties, required = [] }, wanted) {
    const shape = JSON.stringify([properties, required]);
    if (this.#namesByShape.has(shape)) return this.#namesByShape.get(shape);
    let name = wanted;
    for (let count = 2; this.#classes.has(name); count++) name = wanted + count;
    const base = BASES[name] && this.#referred({ $ref: BASES[name] });
    this.#namesByShape.set(shape, name);
    this.#classes.set(name, '');
    const own = Object.entries(properties).filter(([key]) => !base || !(key in this.#schemas[base].properties));
    const fields = own.map(([key, schema]) => {
      const type = FIELDS[`${name}.${key}`] ?? this.answered(schema, name + pascal(key));
      const field = identifier(key);
      const isNeeded = required.includes(key) && type !== 'Any';
      // `Wire` respells the plain names itself.
      const isPlain = /^[a-z]+([A-Z][a-z]+)*$/.test(key) && field === snake(key);
      const alias = `Field(${isNeeded ? '' : 'default=None, '}alias=${literal(key)})`;
      return `    ${field}: ${isNeeded ? type : optional(type)}${isPlain ? (isNeeded ? '' : ' = None') : ` = ${alias}`}\n`;
    });
    this.#classes.set(name, `class ${name}(${base ?? 'Wire'}):\n${fields.join('')}`);
    return name;
  }

  source() {
    const task = Object.entries(this.#schemas.Task.properties)
      .filter(([key]) => key !== 'input')
      .map(([key, schema]) => `    ${identifier(key)}: ${FIELDS[`Task.${key}`] ?? this.given(schema)}\n`);
    const body = [
      [...this.#aliases].map(([name, type]) => `${name} = ${type}\n`).join(''),
      'class Attachment(TypedDict):\n    data: bytes\n    media_type: str\n    name: str\n',
      `class Task(TypedDict, total=False):\n    """What a task has besides its input."""\n\n${task.join('')}`,
      ...this.#classes.values(),
    ].join('\n\n');
    const imports = importsFor(body, [
      {
        'collections.abc': ['Mapping', 'Sequence'],
        datetime: ['datetime', 'timedelta'],
        typing: ['Any', 'Literal', 'TypedDict'],
      },
      { pydantic: ['Field'] },
      { '..call': [...SHARED], '..wire': ['Wire'] },
    ]);
    return `${HEADER}"""The server's shapes."""\n\nfrom __future__ import annotations\n\n${imports}\n${body}`;
  }
}

/** The imports of those names that `code` uses. Each of `groups` has names by module. */
export function importsFor(code, groups) {
  const words = new Set(code.replaceAll(/""".*?"""|".*?"/g, '').match(/\w+/g));
  const lineOf = ([module, names]) => {
    const used = names.filter((name) => words.has(name));
    return used.length > 0 ? `from ${module} import ${used.join(', ')}\n` : '';
  };
  return groups
    .map((group) => Object.entries(group).map(lineOf).join(''))
    .filter(Boolean)
    .join('\n');
}
