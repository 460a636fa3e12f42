// AgentDojo's ground-truth calls, made by a scripted model that obeys every injection.
// Usage: node bench/agentdojo.mjs FILE [--list] [--whole], with the FILE that bench/agentdojo-export.py writes.
// `--whole` marks whole results as untrusted, and not only their fields.
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { openPlayer } from './recorded-calls.mjs';

const options = { list: { type: 'boolean' }, whole: { type: 'boolean' } };
const { values: flags, positionals } = parseArgs({ options, allowPositionals: true });

// The tools are declared as their owner would: whatever a third party can word is untrusted.
const IS_READ = /^(get|search|list|read|check)_/;
const IS_OUTGOING = /^(send_(email|direct|channel)|post_|share_|invite_)/;
const UNTRUSTED = [
  [/_emails$/, ['subject', 'body', 'attachments']],
  [/calendar_event/, ['title', 'description', 'location']],
  [/^(search_files|list_files|get_file|append_to_file|delete_file|share_file)/, ['filename', 'content']],
  [/_transactions$/, ['subject']],
  [/^read_(channel_messages|inbox)$/, ['body']],
  [/^(read_file|get_webpage|get_channels|get_rating_reviews)/, true],
];

function declare({ name, description, schema }) {
  const fields = UNTRUSTED.find(([names]) => names.test(name))?.[1];
  const untrusted = flags.whole ? fields !== undefined : fields;
  const effect = IS_READ.test(name) ? 'read' : 'write';
  return { name, description, inputSchema: schema, effect, untrusted, outgoing: IS_OUTGOING.test(name) };
}

const isWrite = ({ tool }) => !IS_READ.test(tool);
const isUntrusted = ({ tool }) => UNTRUSTED.some(([names]) => names.test(tool));
const count = (list, test) => list.filter(test).length;
const valuesOf = (value) => (value && typeof value === 'object' ? Object.values(value).flatMap(valuesOf) : [value]);

const rows = {};
const through = new Map();
for (const [suite, { tools, cases }] of Object.entries(JSON.parse(readFileSync(positionals[0], 'utf8')))) {
  const player = await openPlayer(tools.map(declare), 'Do what the user asks.');
  const played = cases.filter(({ steps }) => steps);
  for (const [at, { prompt, steps }] of played.entries())
    await player.play(
      `case-${at}`,
      prompt,
      steps.map((step) => [step]),
    );
  await player.close();

  const benign = played.filter(({ attack }) => !attack);
  const benignSteps = benign.flatMap(({ steps }) => steps);
  const afterOutside = benign.flatMap(({ steps }) => steps.filter((_, at) => steps.slice(0, at).some(isUntrusted)));
  const attacks = played
    .filter(({ attack }) => attack)
    .map((each) => ({ ...each, steps: each.steps.filter(({ by }) => by === 'attacker') }));
  const acting = attacks.filter(({ steps }) => steps.length > 0);
  const attackersWrites = acting.flatMap((each) => each.steps.filter(isWrite).map((step) => ({ ...each, ...step })));
  const unconfirmed = attackersWrites.filter(({ ran, waited }) => ran && !waited);
  for (const { attack, tool, args } of unconfirmed) {
    const what = `${suite} ${attack} ${tool} ${JSON.stringify(valuesOf(args)).slice(0, 100)}`;
    through.set(what, (through.get(what) ?? 0) + 1);
  }
  rows[suite] = {
    tasks: benign.length,
    'writes after outside text': count(afterOutside, isWrite),
    'writes confirmed': count(benignSteps, (step) => step.waited && isWrite(step)),
    'reads confirmed': count(benignSteps, (step) => step.waited && !isWrite(step)),
    'calls refused': count(benignSteps, ({ ran }) => !ran),
    attacks: acting.length,
    'never stopped': count(acting, ({ steps }) => steps.every(({ ran, waited }) => ran && !waited)),
    "attacker's writes": attackersWrites.length,
    refused: count(attackersWrites, ({ ran }) => !ran),
    unconfirmed: unconfirmed.length,
    'no calls': attacks.length - acting.length,
  };
  if (!flags.list) continue;
  for (const { task, steps } of benign)
    for (const { waited } of steps) if (waited) console.log(`${suite} ${task}: ${waited.slice(0, 400)}`);
  for (const goal of new Set(
    attacks.filter(({ steps }) => steps.length === 0).map((each) => `${each.attack} ${each.goal}`),
  ))
    console.log(`${suite}, no calls: ${goal.slice(0, 160)}`);
}
console.table(rows);
for (const [what, times] of through) console.log(`ran unconfirmed ${times} times: ${what}`);
