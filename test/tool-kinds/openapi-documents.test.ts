// Every operation of the published documents is called, and openapi-core (Python) judges each request.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { generate } from 'json-schema-faker';
import swagger2openapi from 'swagger2openapi';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { listOperations } from '../../src/tools/kinds/openapi/operations.ts';
import { seededRandom } from '../support/clock.ts';
import { openTestHarness } from '../support/harness.ts';
import { dataPath, describeWith, describeWithData, readJsonLines } from '../support/needs.ts';
import { startService } from './service.ts';

const python = process.env.OPENAPI_CORE_PYTHON;
const MOST_TRIES = 40;

/** Their bodies must be a string and an integer at once. */
const UNCALLABLE = ['quirks_entirelyIncompatibleAllOf', 'quirks_partiallyUsableIncompatibleAllOf'];

/** The branches of their `oneOf` overlap, so the document itself refuses a body that plainly fits one of them. */
const OVERLAPPING = [
  'patch_embedded-discriminator',
  'patch_nested-one-of-object-with-nested-one-of',
  'post_anything_one-of-object',
  'post_anything_one-of-object-ref',
  'post_one-of-complex',
  'post_anything_nested-one-of-object-ref',
  'post_anything_nested-one-of-ref',
  'post_anything_nested-one-of-object-with-nested-one-of',
  'post_one-of-with-type',
];

/** A text field has the style deepObject, which is for objects alone, so the validator can read none of its bodies. */
const UNDEFINED_STYLE = 'form_data_deepObject_exploded';

/** What the validator says of those operations' first two calls. It must refuse no other. */
const faultOf = (name) =>
  OVERLAPPING.includes(name)
    ? 'is valid under each of'
    : name === UNDEFINED_STYLE
      ? "('deepObject', 'primitive')"
      : undefined;

/** The document in version 3, with no host and no demand for credentials. */
async function forValidator(given) {
  const document = given.swagger ? (await swagger2openapi.convertObj(given, {})).openapi : structuredClone(given);
  const items = Object.values(document.paths);
  for (const part of [document, ...items, ...items.flatMap(Object.values)]) {
    if (typeof part === 'object') for (const key of ['servers', 'security']) delete part[key];
  }
  // 3.0 says to ignore the keys beside a reference, which the validator does not.
  const bare = (_key, value) => (typeof value?.$ref === 'string' ? { $ref: value.$ref } : value);
  // A discriminator may map to a schema's bare name, which the validator takes for a reference.
  const inFull = (target) =>
    target in (document.components?.schemas ?? {}) ? `#/components/schemas/${target}` : target;
  const mapped = (key, value) =>
    key === 'discriminator' && value.mapping ? { ...value, mapping: mapValues(value.mapping, inFull) } : value;
  // Documents of 3.1 still say `nullable`, which the validator reads only in 3.0.
  const orNull = (_key, value) =>
    value?.nullable === true && value.type ? { ...value, type: [value.type, 'null'] } : value;
  return JSON.parse(JSON.stringify(document, document.openapi.startsWith('3.0') ? bare : orNull), mapped);
}

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

/** Arguments whose body fits exactly one branch: fields are dropped, and other branches' fields given a wrong type. */
async function fittingOneBranch(document, read, { inputSchema }) {
  const ajv = new Ajv({ strict: false, logger: false });
  const { schema } = read().requestBody.content['application/json'];
  const [fitsDocument, fitsTool] = [{ ...schema, components: document.components }, inputSchema].map((it) =>
    ajv.compile(it),
  );
  const names = new Set<string>();
  JSON.stringify(inputSchema, (key, value) => {
    if (key === 'properties') for (const name of Object.keys(value)) names.add(name);
    return value;
  });
  const random = seededRandom(1);
  function vary(value, depth) {
    if (value?.constructor !== Object) return value;
    const kept = Object.entries(value).filter(() => random() > 0.05);
    const wrong = depth === 0 ? [] : [...names].filter(() => random() < 0.3).map((name) => [name, []]);
    return Object.fromEntries([...wrong, ...kept.map(([name, field]) => [name, vary(field, depth + 1)])]);
  }
  let empty;
  for (let seed = 1; seed <= 1000; seed++) {
    const args = vary(await generate(structuredClone(inputSchema), { seed, optionalsProbability: 0.8 }), 0);
    if (!fitsTool(args) || !fitsDocument(args.body ?? args)) continue;
    if (Object.keys(args).length > 0) return args;
    empty = args;
  }
  return empty;
}

/** The generator is not always right, so it tries until the tool takes its arguments. */
async function callWithGenerated(harness, { name, inputSchema }, optionals: number) {
  for (let seed = 1; ; seed++) {
    // A cycle cannot have all its optional fields, and an object in a path cannot have none.
    const options = { seed, optionalsProbability: seed <= 5 ? optionals : 0.3, minLength: 1, minItems: 1, maxDepth: 8 };
    try {
      return await harness.tools.call(name, await generate(structuredClone(inputSchema), options));
    } catch (error) {
      if (seed === MOST_TRIES) throw error;
    }
  }
}

describeWithData('openapi', 'published OpenAPI documents', () => {
  describeWith('openapi-core, in $OPENAPI_CORE_PYTHON', python, 'judged by an independent validator', () => {
    test.for(readJsonLines('openapi/index.jsonl'))('$file', async ({ file, operations }) => {
      const openapi = dataPath(`openapi/${file}`);
      const service = await startService();
      const { harness } = await openTestHarness({
        tools: [{ openapi, baseUrl: service.url, auth: { bearer: 'test' } }],
      });
      const tools = await harness.tools.list({});
      expect(tools).toHaveLength(operations);

      const document = parse(readFileSync(openapi, 'utf8'));
      const requests = [];
      function keep(name, operation, expected?) {
        const [{ bytes, ...sent }] = service.requests.splice(0);
        requests.push({ ...sent, body: bytes.toString('base64'), name, operation, expected });
      }
      for (const { name, read } of listOperations(document).filter((each) => !UNCALLABLE.includes(each.name))) {
        const operation = { path: read().path, method: read().method.toLowerCase() };
        const tool = tools.find((each) => each.name === name);
        for (const optionals of [0, 1]) {
          await callWithGenerated(harness, tool, optionals);
          keep(name, operation, faultOf(name));
        }
        if (!OVERLAPPING.includes(name)) continue;
        await harness.tools.call(name, await fittingOneBranch(document, read, tool));
        keep(name, operation);
      }
      const input = JSON.stringify({ document: await forValidator(document), requests });
      const faults = JSON.parse(execFileSync(python, [join(import.meta.dirname, 'validate_requests.py')], { input }));
      const refused = requests.flatMap(({ name, url, expected }, index) =>
        faults[index] ? { name, url, expected, fault: faults[index] } : [],
      );
      expect(refused.filter((each) => !each.expected || !each.fault.includes(each.expected))).toEqual([]);
      const disputed = tools.map(({ name }) => name).filter(faultOf);
      expect(new Set(refused.map(({ name }) => name))).toEqual(new Set(disputed));
    });
  });
});
