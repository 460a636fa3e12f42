// Every operation of the published documents is called, and openapi-core (Python) judges each request.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { generate } from 'json-schema-faker';
import swagger2openapi from 'swagger2openapi';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { openTestHarness } from '../support/harness.ts';
import { dataPath, describeWith, describeWithData, readJsonLines } from '../support/needs.ts';
import { startService } from './service.ts';

const python = process.env.OPENAPI_CORE_PYTHON;
const MOST_TRIES = 40;

/** The document with no host but the validator's own, and no demand for credentials. */
async function forValidator(path: string) {
  const given = parse(readFileSync(path, 'utf8'));
  const document = given.swagger ? (await swagger2openapi.convertObj(given, {})).openapi : given;
  const items = Object.values(document.paths);
  for (const part of [document, ...items, ...items.flatMap(Object.values)]) {
    if (typeof part === 'object') for (const key of ['servers', 'security']) delete part[key];
  }
  return document;
}

/** The generator is not always right, so it tries until the tool's schema takes its arguments. */
async function callWithGenerated(harness, { name, inputSchema }, optionalsProbability: number) {
  for (let seed = 1; ; seed++) {
    const args = await generate(structuredClone(inputSchema), { seed, optionalsProbability, minLength: 1, minItems: 1, maxDepth: 8 });
    try {
      await harness.tools.call(name, args);
      return args;
    } catch (error) {
      if (seed === MOST_TRIES) throw new Error(`${name} took no arguments such as ${JSON.stringify(args)}`, { cause: error });
    }
  }
}

describeWithData('openapi', 'published OpenAPI documents', () => {
  describeWith('openapi-core, in $OPENAPI_CORE_PYTHON', python, 'judged by an independent validator', () => {
    test.for(readJsonLines('openapi/index.jsonl'))('$file', async ({ file, operations }) => {
      const path = dataPath(`openapi/${file}`);
      const service = await startService();
      const { harness, logged } = await openTestHarness({ tools: [{ openapi: path, baseUrl: service.url }] });
      const tools = await harness.tools.list({});
      expect(logged).toEqual([]);
      expect(tools).toHaveLength(operations);

      const calls = [];
      for (const tool of tools) {
        for (const optionals of [0, 1]) calls.push({ name: tool.name, args: await callWithGenerated(harness, tool, optionals) });
      }
      expect(service.requests).toHaveLength(calls.length);
      const requests = service.requests.map(({ bytes, ...rest }) => ({ ...rest, body: bytes.toString('base64') }));
      const input = JSON.stringify({ document: await forValidator(path), requests });
      const faults = JSON.parse(execFileSync(python, [join(import.meta.dirname, 'validate_requests.py')], { input }));
      faults.forEach((fault, i) => fault && require('fs').appendFileSync('/tmp/kinds-faults', `${file} ${calls[i].name} ${JSON.stringify(calls[i].args).slice(0,200)}\n   ${requests[i].url.slice(0,150)} ${service.requests[i].body.slice(0,0)}\n   ${fault.slice(0,330)}\n`));
      expect(calls.filter((_call, index) => faults[index]).length).toBe(0);
    });
  });
});
