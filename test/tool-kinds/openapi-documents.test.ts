// Every operation of the published documents is called, and openapi-core (Python) judges each request.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { generate } from 'json-schema-faker';
import swagger2openapi from 'swagger2openapi';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { listOperations } from '../../src/tools/kinds/openapi/operations.ts';
import { openTestHarness } from '../support/harness.ts';
import { dataPath, describeWith, describeWithData, readJsonLines } from '../support/needs.ts';
import { startService } from './service.ts';

const python = process.env.OPENAPI_CORE_PYTHON;
const MOST_TRIES = 40;

/** Their bodies must be a string and an integer at once. */
const UNCALLABLE = ['quirks_entirelyIncompatibleAllOf', 'quirks_partiallyUsableIncompatibleAllOf'];

/** The operations of which the validator refuses a request, by what it says. It must refuse no other. */
const DISPUTED = {
  // The branches of their `oneOf` overlap, so that the document itself allows no sensible value.
  'is valid under each of': [
    'patch_embedded-discriminator',
    'patch_nested-one-of-object-with-nested-one-of',
    'post_anything_one-of-object',
    'post_anything_one-of-object-ref',
    'post_one-of-complex',
    'post_anything_nested-one-of-object-ref',
    'post_anything_nested-one-of-ref',
    'post_anything_nested-one-of-object-with-nested-one-of',
    'post_one-of-with-type',
  ],
  // It cannot follow a discriminator's mapping to a schema's bare name.
  'could not be resolved': ['patch_mapping-of-schema-names'],
  // It cannot read multipart fields that have a style. openapi.test.ts checks those.
  RequestBody: [
    'formData_form_nonExploded',
    'form_data_form_exploded',
    'formData_spaceDelimited_nonExploded',
    'form_data_pipeDelimited_nonExploded',
    'form_data_deepObject_exploded',
  ],
};

const isDisputed = ({ name, fault }) =>
  Object.entries(DISPUTED).some(([words, names]) => names.includes(name) && fault.includes(words));

/** The document in version 3, with no host and no demand for credentials. */
async function forValidator(given) {
  const document = given.swagger ? (await swagger2openapi.convertObj(given, {})).openapi : structuredClone(given);
  const items = Object.values(document.paths);
  for (const part of [document, ...items, ...items.flatMap(Object.values)]) {
    if (typeof part === 'object') for (const key of ['servers', 'security']) delete part[key];
  }
  // 3.0 says to ignore the keys beside a reference, which the validator does not.
  const bare = (_key, value) => (typeof value?.$ref === 'string' ? { $ref: value.$ref } : value);
  return document.openapi.startsWith('3.0') ? JSON.parse(JSON.stringify(document, bare)) : document;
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
      for (const { name, read } of listOperations(document).filter((each) => !UNCALLABLE.includes(each.name))) {
        const operation = { path: read().path, method: read().method.toLowerCase() };
        for (const optionals of [0, 1]) {
          await callWithGenerated(
            harness,
            tools.find((tool) => tool.name === name),
            optionals,
          );
          const [{ bytes, ...sent }] = service.requests.splice(0);
          requests.push({ ...sent, body: bytes.toString('base64'), name, operation });
        }
      }
      const input = JSON.stringify({ document: await forValidator(document), requests });
      const faults = JSON.parse(execFileSync(python, [join(import.meta.dirname, 'validate_requests.py')], { input }));
      const refused = requests.flatMap(({ name, url }, index) =>
        faults[index] ? { name, url, fault: faults[index] } : [],
      );
      expect(refused.filter((each) => !isDisputed(each))).toEqual([]);
      const disputed = Object.values(DISPUTED)
        .flat()
        .filter((name) => tools.some((tool) => tool.name === name));
      expect(new Set(refused.map(({ name }) => name))).toEqual(new Set(disputed));
    });
  });
});
