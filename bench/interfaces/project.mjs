// A project in a temporary folder, with a store that the product has filled.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createHarness } from 'longrein';
import { sentence, times } from './config.mjs';

const SMALL = { tools: 30, operations: 50, runs: 100, turns: 50, steps: 30, waits: 50, memories: 200, rows: 1000 };
const OTHER_USERS = 20;
const CARD = 'I paid with 4111 1111 1111 1111.';
export const user = { id: 'ann', roles: ['staff'] };

/** Each operation has a body and an answer of its own, which share a few schemas. */
function openApi(operations) {
  const object = (properties) => ({ type: 'object', properties });
  const ref = (name) => ({ $ref: `#/components/schemas/${name}` });
  const json = (name) => ({ description: name, content: { 'application/json': { schema: ref(name) } } });
  const texts = Object.fromEntries(times(8, (n) => [`field${n}`, { type: 'string', description: sentence(n) }]));
  const schemas = { Address: object(texts), Customer: object({ ...texts, address: ref('Address') }) };
  const paths = {};
  for (let n = 0; n < operations; n++) {
    schemas[`Order${n}`] = object({ ...texts, [`code${n}`]: { type: 'integer' }, customer: ref('Customer') });
    const parameters = [{ name: 'id', in: 'path', required: true, schema: { type: 'string' } }];
    const put = { operationId: `change${n}`, summary: sentence(n), parameters, requestBody: json(`Order${n}`) };
    paths[`/orders${n}/{id}`] = { put: { ...put, responses: { 200: json(`Order${n}`) } } };
  }
  const [info, servers] = [{ title: 'Shop', version: '1' }, [{ url: 'https://shop.example' }]];
  return { openapi: '3.0.3', info, servers, paths, components: { schemas } };
}

/** `stored` is laid over the config, whose store is SQLite. */
export async function makeProject(scale, stored = {}) {
  const size = Object.fromEntries(Object.entries(SMALL).map(([name, count]) => [name, count * scale]));
  const folder = mkdtempSync(join(tmpdir(), 'bench-interfaces-'));
  process.on('exit', () => rmSync(folder, { recursive: true }));
  const write = (name, text) => (writeFileSync(join(folder, name), text), join(folder, name));
  const config = `import { configFor } from '${import.meta.resolve('./config.mjs')}';`;
  const whole = `{ ...configFor(${size.tools}), ...${JSON.stringify(stored)} }`;
  const file = write('longrein.config.ts', `${config}\nexport default ${whole};\n`);
  write('package.json', '{ "type": "module" }');
  write('shop.json', JSON.stringify(openApi(size.operations)));
  const apiFile = write(
    'api.yaml',
    JSON.stringify({ store: '.longrein/api.db', ...stored, tools: [{ openapi: 'shop.json' }] }),
  );
  const letter = write('letter.txt', times(1300 * scale, sentence).join(' '));

  const harness = await createHarness(file);
  const ask = (input, more) => harness.execute({ agent: 'clerk', input, user, ...more });
  const each = async (count, work) => {
    const results = [];
    for (let n = 0; n < count; n++) results.push(await work(n));
    return results;
  };
  const others = times(OTHER_USERS, (n) => `user-${n}`);
  const turns = await each(size.turns, (n) => ask(n % 5 ? sentence(n) : CARD, { session: 'long' }));
  const longRun = await ask(`steps ${size.steps}`);
  const waiting = await each(size.waits, (n) => ask('refund', { user: { id: `buyer-${n}` } }));
  let paid = 0;
  await Promise.all(others.map((id) => each(size.runs / OTHER_USERS, () => ask(`pay ${++paid}`, { user: { id } }))));
  await each(size.memories, (n) => harness.memory.add({ user, text: sentence(n) }));
  return {
    size,
    folder,
    file,
    apiFile,
    letter,
    harness,
    others,
    firstTurn: turns[0].id,
    lastTurn: turns.at(-1).id,
    longRun: longRun.id,
    waits: waiting.map(({ waits }) => waits[0].id),
    chat: times(2 * size.turns + 1, (n) => ({ role: n % 2 ? 'assistant' : 'user', content: sentence(n) })),
  };
}
