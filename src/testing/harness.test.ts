import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { tempFolder } from '../../test/support/stores.ts';
import { scriptedModel, testHarness } from './index.ts';

test("opens a project's config with none of its services, their variables or its API keys", async () => {
  const file = join(tempFolder(), 'longrein.yaml');
  writeFileSync(
    file,
    `store: \${NO_SUCH_DATABASE}
redis: \${NO_SUCH_REDIS}
models: { main: anthropic/any, spare: anthropic/other }
agents: { support: { model: [main, spare], instructions: Help. } }
`,
  );
  const harness = await testHarness(file, { models: { main: scriptedModel(['Hello.']) }, limits: { toolCalls: 3 } });
  onTestFinished(() => harness.close());
  expect(await harness.execute({ input: 'Hi' })).toMatchObject({ status: 'completed', text: 'Hello.' });
});
