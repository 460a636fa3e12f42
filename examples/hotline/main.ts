// Usage: node examples/hotline/main.ts [--language zh|en] [--fault NAME]… [--ticket ID] [--store FILE]
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { createHarness } from 'longrein';
import { hotlineConfig } from './config.ts';
import { type Fault, FAULTS, startServices } from './services.ts';
import { ID_NUMBER, WORDING } from './wording.ts';
import type { Call } from './workflow.ts';

const { values } = parseArgs({
  options: {
    language: { type: 'string', default: 'en' },
    fault: { type: 'string', multiple: true, default: [] },
    ticket: { type: 'string', default: randomUUID() },
    store: { type: 'string', default: join(import.meta.dirname, 'out/.longrein/longrein.db') },
  },
});
const { language, ticket, store } = values;
const faults = values.fault as Fault[];
if ((language !== 'zh' && language !== 'en') || faults.some((fault) => !FAULTS.includes(fault))) {
  console.error(`--language is zh or en, and --fault is one of: ${FAULTS.join(', ')}.`);
  process.exit(2);
}

const services = process.env.DISTRICT_URL ? undefined : await startServices(faults);
Object.assign(process.env, services?.env);
if (!process.env.LONGREIN_MODEL) console.log('LONGREIN_MODEL is not set, so a scripted stand-in plays the model.\n');

const harness = await createHarness({ ...hotlineConfig(), store });
try {
  const input: Call = { ticket, language, idNumber: ID_NUMBER, said: WORDING[language].sample };
  const run = await harness.execute(
    // The ticket is the key: sent again, after a crash or from a second desk, it joins the same run.
    { workflow: 'hotline', input, user: { id: 'citizen-1' }, idempotencyKey: ticket },
  );
  for (const event of await harness.runs.events(run.id))
    if (event.type === 'tool.started') console.log(`→ ${event.tool}`);
  for (const line of [run.output?.advice, run.output?.confirmation, run.error?.message]) if (line) console.log(line);
  for (const wait of run.waits) console.log(`For a person (${wait.kind}): ${wait.message}`);
  process.exitCode = run.status === 'completed' ? 0 : run.status === 'waiting' ? 3 : 1;
} finally {
  await harness.close();
  services?.close();
}
