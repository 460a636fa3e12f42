// Usage: npm start -- [FOLDER] [--out FOLDER]
import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { createHarness, type LiveEvent, LongreinError, ToolError } from 'longrein';
import { writeDatabase } from './database.ts';
import { findDingTalk } from './dingtalk.ts';
import { readSales } from './sales.ts';
import { standIn } from './stand-in.ts';
import { salesTools } from './tools.ts';

const TASK = "Analyse last week's sales, find the three categories that fell most, write a report, and tell the owner.";
const INSTRUCTIONS = `You are a sales analyst. "Last week" is the last full week in the data.
Take every figure from the tools. If fewer categories fell than you were asked for, say so.
Make a chart of the change by category and a workbook, write the report, then post a summary that mentions the owner.`;

// npm runs scripts in the project's folder, and notes where the command was typed.
const typedIn = process.env.INIT_CWD ?? '.';
const { values, positionals } = parseArgs({ allowPositionals: true, options: { out: { type: 'string' } } });
const dataFolder = positionals[0] ? resolve(typedIn, positionals[0]) : join(import.meta.dirname, 'data');
const outFolder = values.out ? resolve(typedIn, values.out) : join(import.meta.dirname, 'out');
const model = process.env.LONGREIN_MODEL;

function show(event: LiveEvent): void {
  if (event.type === 'text.delta') process.stdout.write(event.text);
  if (event.type === 'tool.started') console.log(`→ ${event.tool}`);
}

async function writeReport(): Promise<boolean> {
  if (!statSync(dataFolder, { throwIfNoEntry: false })?.isDirectory())
    throw new LongreinError('no_data', `There is no folder ${dataFolder}.`, 'Name one that holds orders.csv.');
  const database = join(outFolder, '.longrein/sales.db');
  writeDatabase(database, await readSales(dataFolder));
  console.log(
    model
      ? `Model: ${model}`
      : 'LONGREIN_MODEL is not set, so a scripted stand-in plays the model. The tools are real.',
  );
  const { robot, app } = await findDingTalk();
  const harness = await createHarness({
    store: join(outFolder, '.longrein/longrein.db'),
    models: { main: model || standIn },
    tools: salesTools(database, outFolder, robot),
    channels: app && { dingtalk: { adapter: app.adapter } },
    agents: { analyst: { model: 'main', instructions: INSTRUCTIONS, tools: ['*'] } },
  });
  try {
    // A run on the same data that was killed goes on from its last step.
    const unfinished = await harness.runs.list({ status: ['running', 'queued'] });
    const orphan = unfinished.find((each) => each.session.endsWith(` ${dataFolder}`));
    console.log(orphan ? `Resuming ${orphan.id}.\n` : `Task: ${TASK}\n`);
    const { id, session } =
      orphan ?? (await harness.submit({ input: TASK, session: `${new Date().toISOString()} ${dataFolder}` }));
    if (app) await harness.channels.link('dingtalk', { thread: `group:${app.group}`, session });
    const run = await harness.resume(id, { onEvent: show });
    console.log(run.status === 'stopped' ? `\n${run.error?.message}` : '');
    await harness.channels.flush();
    for (const wait of run.waits) console.log(`The run waits for a person: ${wait.message}`);
    const messages = await harness.sessions.messages(run.session);
    const done = messages.flatMap((message) => (message.role === 'tool' && !message.isError ? [message.name] : []));
    return done.includes('write_report') && done.includes('send_dingtalk');
  } finally {
    await harness.close();
  }
}

try {
  process.exitCode = (await writeReport()) ? 0 : 1;
} catch (error) {
  if (!(error instanceof LongreinError || error instanceof ToolError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
