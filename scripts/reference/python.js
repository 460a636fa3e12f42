// The Python clients' models and methods, from the OpenAPI document.
import { HEADER, identifier, importsFor, Models, optional, pascal, snake } from './python-models.js';

/** These follow a stream across connections, and are written by hand. */
const BY_HAND = new Set(['execute', 'runs.events', 'sessions.events']);
const NAMES = { 'memory.delete': 'forget_memory', 'memory.forget': 'forget_memories' };
/** The one field of the answer that the method returns. */
const PICKED = { 'memory.delete': 'forgotten' };
const VERBS = new Set(
  'add assign call correct delete export get give import list promote publish put rollback search verify'.split(' '),
);
const HEADERS = { 'idempotency-key': 'idempotency_key', 'x-session': 'session' };

const singular = (name) => name.replace(/s$/, '');

/** `runs.list` is `list_runs`, `runs.get` is `get_run`, and `runs.journal` is `run_journal`. */
function methodName(operationId) {
  const parts = operationId.split('.').map(snake);
  const [last, owner] = [parts.pop(), parts.join('_')];
  if (NAMES[operationId] || !owner) return NAMES[operationId] ?? identifier(last);
  if (!VERBS.has(last)) return `${singular(owner)}_${last}`;
  return `${last}_${last === 'list' || last === 'search' ? owner : singular(owner)}`;
}

const hasFields = ({ properties = {} }) => Object.keys(properties).length > 0;

/** A choice of objects becomes one with all their fields. The server checks which go together. */
function flattened(schema) {
  const variants = schema.oneOf ?? schema.anyOf;
  if (!variants?.every(hasFields)) return schema;
  const fields = Map.groupBy(
    variants.flatMap(({ properties }) => Object.entries(properties)),
    ([key]) => key,
  );
  return {
    properties: Object.fromEntries([...fields].map(([key, each]) => [key, { anyOf: each.map(([, field]) => field) }])),
    required: [...fields.keys()].filter((key) => variants.every(({ required }) => required?.includes(key))),
  };
}

/** Each has its Python `name` and `type`, and its `key` in its `place` of the request. */
function argumentsOf(path, { parameters = [], requestBody }, models, isRelayed) {
  const all = parameters.flatMap(({ name: key, in: place, required, schema }) => {
    const owner = key === 'id' && place === 'path' && /([^/]+)\/\{id\}/.exec(path)[1];
    const name = place === 'header' ? HEADERS[key.toLowerCase()] : identifier(owner ? `${singular(owner)}_id` : key);
    return name ? { name, key, place, required, type: models.given(schema) } : [];
  });
  if (requestBody) {
    const schema = flattened(models.resolve(requestBody.content['application/json'].schema));
    const isWhole = isRelayed || !hasFields(schema);
    if (isWhole) all.push({ name: 'body', place: 'whole', required: true, type: 'object' });
    for (const [key, field] of Object.entries(isWhole ? {} : schema.properties))
      all.push({
        name: identifier(key),
        key,
        place: 'body',
        required: schema.required?.includes(key),
        type: models.given(field),
      });
  }
  return all;
}

/** The method's type, and the function that reads it from the answer's bytes. */
function answerOf({ operationId }, content, name, models) {
  const types = Object.keys(content);
  if (types.length === 0) return ['None', 'read_nothing'];
  if (types.includes('*/*')) return ['bytes', 'bytes'];
  if (!types.every((type) => /[/+]json$/.test(type))) return ['str', 'bytes.decode'];
  const { schema = {} } = content[types[0]];
  const picked = PICKED[operationId];
  const type = models.answered(picked ? models.resolve(schema).properties[picked] : schema, `${pascal(name)}Result`);
  return [type, picked ? `read_field("${picked}")` : `read_json(${type})`];
}

function methodOf(path, verb, operation, models) {
  const name = methodName(operation.operationId);
  const answers = Object.entries(operation.responses).filter(([status]) => status.startsWith('2'));
  const content = Object.assign({}, ...answers.map(([, answer]) => answer.content));
  // Another protocol, such as MCP: its messages pass as they are.
  const isRelayed = 'text/event-stream' in content;
  const all = argumentsOf(path, operation, models, isRelayed);
  const [type, read] = answerOf(operation, content, name, models);

  const needed = all.filter(({ required }) => required).map((each) => `${each.name}: ${each.type}`);
  // `None` leaves an option out, but a call's result may really be null.
  const isNullable = ({ key, type: given }) => key === 'result' && given === 'object';
  const options = all
    .filter(({ required }) => !required)
    .map((each) => `${each.name}: ${optional(each.type)} = ${isNullable(each) ? 'UNSET' : 'None'}`);
  const at = (place) => all.filter((each) => each.place === place);
  const fields = (place, more = []) => {
    const pairs = [...at(place).map((each) => `"${each.key}": ${each.name}`), ...more];
    return pairs.length > 0 && `given({${pairs.join(', ')}})`;
  };
  const ids = [...path.matchAll(/\{(\w+)\}/g)].map(([, key]) => at('path').find((each) => each.key === key).name);
  const parts = {
    query: fields('query'),
    body: at('whole')[0]?.name ?? (fields('body') || (verb === 'post' && '{}')),
    headers: fields('header', isRelayed ? [`"accept": "${Object.keys(content).join(', ')}"`] : []),
  };
  const route = [
    `"${verb.toUpperCase()}"`,
    ids.length > 0 ? `path_to("${path.replaceAll(/\{\w+\}/g, '{}')}", ${ids.join(', ')})` : `"${path}"`,
    read,
    ...Object.entries(parts).flatMap(([key, value]) => (value ? `${key}=${value}` : [])),
  ];
  const signature = ['self', ...needed, ...(options.length > 0 ? ['*', ...options] : [])];
  const about = JSON.stringify(
    [operation.summary, operation.description]
      .filter(Boolean)
      .map((text) => text.replace(/\.?$/, '.'))
      .join(' '),
  );
  return (isAsync) =>
    `    ${isAsync ? 'async ' : ''}def ${name}(${listed(signature, 4)}) -> ${type}:\n        ""${about}""\n` +
    `        route: Route[${type}] = Route(${listed(route, 8)})\n        return ${isAsync ? 'await ' : ''}self._ask(route)\n`;
}

function listed(items, indent) {
  if (items.join(', ').length < 70) return items.join(', ');
  return `\n${items.map((item) => `${' '.repeat(indent + 4)}${item},\n`).join('')}${' '.repeat(indent)}`;
}

/** Text by path. */
export function pythonClient({ paths, components }) {
  const models = new Models(components.schemas);
  const methods = Object.entries(paths).flatMap(([path, operations]) =>
    Object.entries(operations)
      .filter(([, { operationId }]) => !BY_HAND.has(operationId))
      .map(([verb, operation]) => methodOf(path, verb, operation, models)),
  );
  const classOf = (name, isAsync) =>
    [
      `class ${name}(ABC):\n    @abstractmethod\n    ${isAsync ? 'async ' : ''}def _ask(self, route: Route[T]) -> T: ...\n`,
      ...methods.map((method) => method(isAsync)),
    ].join('\n');
  const body = ['T = TypeVar("T")\n', classOf('Methods', false), classOf('AsyncMethods', true)].join('\n\n');
  const imports = importsFor(body, [
    {
      abc: ['ABC', 'abstractmethod'],
      'collections.abc': ['Mapping', 'Sequence'],
      datetime: ['datetime'],
      typing: ['Any', 'Literal', 'TypeVar'],
    },
    {
      '..call': ['Artifact', 'User'],
      '.models': models.names
        .filter((name) => name !== 'Artifact' && name !== 'User')
        .sort((a, b) => a.localeCompare(b, 'en')),
      '.routes': ['UNSET', 'Route', 'given', 'path_to', 'read_field', 'read_json', 'read_nothing'],
    },
  ]);
  return {
    'python/src/longrein/client/models.py': models.source(),
    'python/src/longrein/client/methods.py': `${HEADER}"""One method for each route."""\n\n${imports}\n${body}`,
  };
}
