// Calibrates the off-topic check on half of BFCL and tau, and gives its rates on the other half.
// Usage: node bench/off-topic.mjs [embedding model for transformers.js]
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { deploy } from '../src/app/harness.ts';
import { DEFAULT_THRESHOLD } from '../src/plugins/guardrails/calls.ts';
import { guardrailEvents } from '../src/plugins/guardrails/events.ts';
import { describeTool, TopicMeter } from '../src/plugins/guardrails/topic.ts';

const IS_WRITE = /^(book|cancel|update|send|modify|return|exchange|suspend|resume|enable|disable|refuel)_/;

const read = (path) => readFileSync(new URL(`../../shared/data/${path}`, import.meta.url));
const readLines = (path) =>
  (path.endsWith('.gz') ? gunzipSync(read(path)) : read(path)).toString().trim().split('\n').map(JSON.parse);

let seed = 1;
const pick = (list) => list[(seed = (seed * 48271) % 2147483647) % list.length];

const bfclTools = readLines('bfcl/tools.jsonl.gz');
const cases = [];
for (const [index, { query, tool, offered }] of readLines('bfcl/queries.jsonl').entries()) {
  const guards = guardrailEvents.initial();
  guardrailEvents.reducers['messages.imported'](guards, { messages: [{ role: 'user', content: query }] });
  const add = (set, spec) => cases.push({ set, half: index % 2, spec, requests: guards.requests });
  add(
    'BFCL: the right tool',
    bfclTools.find(({ name }) => name === tool),
  );
  add('BFCL: a tool that was not offered', pick(bfclTools.filter(({ name }) => !offered.includes(name))));
}

const writes = ['airline', 'retail', 'telecom'].flatMap((domain) =>
  JSON.parse(read(`tau/tools/${domain}.json`)).flatMap((tool) =>
    IS_WRITE.test(tool.function.name) ? { ...tool.function, domain } : [],
  ),
);
for (const [index, { domain, messages }] of readLines('tau/conversations.jsonl.gz').entries()) {
  const guards = guardrailEvents.initial();
  const called = messages.flatMap(({ tool_calls = [] }) => tool_calls.map((call) => call.function.name));
  const own = writes.filter((tool) => tool.domain === domain);
  for (const message of messages) {
    guardrailEvents.reducers['messages.imported'](guards, { messages: [message] });
    for (const call of message.tool_calls ?? []) {
      const made = own.find(({ name }) => name === call.function.name);
      if (!made) continue;
      const add = (set, spec) => spec && cases.push({ set, half: index % 2, spec, requests: [...guards.requests] });
      add('tau: the write that was made', made);
      add('tau: a BFCL tool', pick(bfclTools));
      add("tau: another domain's write", pick(writes.filter((tool) => tool.domain !== domain)));
      add(
        'tau: a write of the same domain that was never made',
        pick(own.filter(({ name }) => !called.includes(name))),
      );
    }
  }
}

const [, , model] = process.argv;
const { embedder } = (await deploy({ embedder: model ? { provider: 'local', model } : 'local' })).wiring.gateway
  .provides;
const meter = new TopicMeter(embedder);
for (const each of cases) each.score = await meter.similarity(describeTool(each.spec), each.requests);
await embedder.close();

const sets = Map.groupBy(cases, ({ set }) => set);
const isRight = (set) => /right tool|that was made/.test(set);
const inHalf = (set, half) => sets.get(set).filter((each) => each.half === half);
const flagged = (some, threshold) => some.filter(({ score }) => score < threshold).length / some.length;
const calibrate = (mostFalseAlarms) =>
  Array.from({ length: 100 }, (_, step) => step / 100).findLast((threshold) =>
    [...sets.keys()].filter(isRight).every((set) => flagged(inHalf(set, 0), threshold) <= mostFalseAlarms),
  );

const calibrated = [calibrate(0.01) ?? 0, calibrate(0.05) ?? 0];
console.log(`${embedder.id}: on the first half, false alarms stay within 1% and 5% up to ${calibrated.join(' and ')}.`);
console.log(`The default is ${DEFAULT_THRESHOLD}. Calls sent to review, on the second half:\n`);
const thresholds = [...new Set([...calibrated, DEFAULT_THRESHOLD, 0.2, 0.3, 0.62])].toSorted((a, b) => a - b);
console.log(`| Call | Cases | ${thresholds.join(' | ')} |\n| --- |${' ---: |'.repeat(thresholds.length + 1)}`);
for (const set of sets.keys()) {
  const rates = thresholds.map((threshold) => `${(100 * flagged(inHalf(set, 1), threshold)).toFixed(1)}%`);
  console.log(
    `| ${set} (${isRight(set) ? 'false alarms' : 'caught'}) | ${inHalf(set, 1).length} | ${rates.join(' | ')} |`,
  );
}
