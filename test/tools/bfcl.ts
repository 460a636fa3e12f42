const JSON_TYPES = { dict: 'object', float: 'number', tuple: 'array', any: undefined };

/** The data writes its types in Python's words. */
function withJsonTypes({ type, properties, items, ...rest }) {
  const mapped = type in JSON_TYPES ? JSON_TYPES[type] : type;
  const fields = Object.entries(properties ?? {}).map(([name, field]) => [name, withJsonTypes(field)]);
  return {
    ...rest,
    ...(mapped && { type: mapped }),
    ...(properties && { properties: Object.fromEntries(fields) }),
    ...(items && { items: withJsonTypes(items) }),
  };
}

export function readBfcl(readJsonLines) {
  const tools = readJsonLines('bfcl/tools.jsonl.gz').map(({ name, description, parameters }) => {
    return { name, description, inputSchema: withJsonTypes(parameters), effect: 'read', execute: () => name };
  });
  return { tools, queries: readJsonLines('bfcl/queries.jsonl') };
}

/** In percent. */
export async function recallAt5(harness, queries) {
  let found = 0;
  for (const { query, tool } of queries)
    if ((await harness.tools.search(query, { limit: 5 })).some(({ name }) => name === tool)) found++;
  return (100 * found) / queries.length;
}
