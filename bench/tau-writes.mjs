// Replays tau-bench's recorded conversations, and counts the writes that are sent back to the model.
// Usage: node bench/tau-writes.mjs [--list]
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { openPlayer } from './recorded-calls.mjs';

const IS_WRITE = /^(book|cancel|update|send|modify|return|exchange|suspend|resume|enable|disable|refuel)_/;
const THINK = { name: 'think', description: 'Thinks.', parameters: { type: 'object' } };

const read = (path) => readFileSync(new URL(`../../shared/data/tau/${path}`, import.meta.url));
const conversations = gunzipSync(read('conversations.jsonl.gz')).toString().trim().split('\n').map(JSON.parse);

function turnsOf(messages) {
  const turns = [];
  for (const [at, { role, content, tool_calls: calls }] of messages.entries()) {
    if (role === 'user') turns.push({ input: content || '…', answers: [] });
    if (!calls?.length) continue;
    turns.at(-1).answers.push(
      calls.map(({ function: { name, arguments: args } }, index) => {
        const result = messages[at + 1 + index].content;
        return { tool: name, args, result, error: result.startsWith('Error') && result };
      }),
    );
  }
  return turns;
}

const writes = [];
for (const [policy, group] of Map.groupBy(conversations, (each) => each.policy)) {
  const specs = [...JSON.parse(read(`tools/${group[0].domain}.json`)).map((tool) => tool.function), THINK];
  const tools = specs.map(({ name, description, parameters }) => {
    return { name, description, inputSchema: parameters, effect: IS_WRITE.test(name) ? 'write' : 'read' };
  });
  const player = await openPlayer(tools, read(policy).toString());
  for (const { id, messages } of group) {
    for (const { input, answers } of turnsOf(messages)) {
      await player.play(id, input, answers);
      writes.push(...answers.flat().flatMap((call) => (IS_WRITE.test(call.tool) ? { ...call, id } : [])));
    }
  }
  await player.close();
}

for (const [name, some] of Map.groupBy(writes, ({ error }) => (error ? 'failed' : 'succeeded'))) {
  const sentBack = some.filter((call) => call.sentBack);
  const early = sentBack.filter((call) => !call.sentBack.includes('nowhere')).length;
  console.log(
    `${some.length} writes that ${name}: ${sentBack.length - early} sent back as from nowhere, ${early} as too early, ` +
      `${some.filter((call) => call.waited).length} waited, ${some.filter((call) => !call.ran).length} never ran`,
  );
  if (process.argv.includes('--list'))
    for (const call of sentBack) console.log(`  ${call.id} ${call.sentBack.split('. ')[0]} (${call.error || 'ok'})`);
}
