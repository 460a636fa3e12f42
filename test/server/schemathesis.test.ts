import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { byStep, calling, testTool } from '../support/harness.ts';
import { describeWith } from '../support/needs.ts';
import { tempFolder } from '../support/stores.ts';
import { serveAgent } from './support.ts';

const {
  SCHEMATHESIS: program,
  SCHEMATHESIS_EXAMPLES: examples = '5',
  SCHEMATHESIS_STORE: store = ':memory:',
} = process.env;

describeWith('Schemathesis, in $SCHEMATHESIS', program, 'requests made from our own OpenAPI document', () => {
  test('get no 5xx, and answers that fit it', { timeout: 600_000 }, async () => {
    const config = { store, tools: [testTool('look', 'read')], roles: { admin: ['*'] }, server: { rateLimit: false } };
    const { url, signIn, logged } = await serveAgent(byStep(calling('look'), 'Found.'), config);
    const { token, json } = await signIn({ id: 'ann', roles: ['admin'] });
    const cwd = tempFolder();
    // Real names, so that requests get past the 404s.
    const run = await json('/v1/runs', { input: 'Hi' });
    await json('/v1/prompts/look', { text: 'Be kind.' });
    writeFileSync(
      join(cwd, 'schemathesis.toml'),
      `[parameters]
      "path.agent" = "main"
      "path.name" = "look"
      "path.id" = "${run.id}"
      "path.session" = "s"
      [[operations]]
      include-name = "POST /v1/chat/completions"
      parameters = { "body.model" = "main", "body.messages[*].role" = "user" }
      [[operations]]
      include-path-regex = "^/v1/(ag-)?ui/.agent.$"
      parameters = { "body.messages[*].role" = "user" }`,
    );
    const options = {
      header: `Authorization: Bearer ${token}`,
      checks: 'not_a_server_error,response_schema_conformance,content_type_conformance',
      phases: examples === '5' ? 'fuzzing' : 'coverage,fuzzing',
      'max-examples': examples,
      seed: 7,
    };
    const args = [
      'run',
      `${url}/openapi.json`,
      ...Object.entries(options).map(([name, value]) => `--${name}=${value}`),
    ];
    const { stdout, code } = await promisify(execFile)(program, args, { cwd }).catch((error) => error);
    expect(code, stdout).toBeUndefined();
    expect(stdout).toMatch(/\d+ generated/);
    expect(logged.filter((entry) => entry.code === 'request_failed')).toEqual([]);
    if (examples !== '5') console.log(stdout.slice(-3500));
  });
});
