// Usage: npm start -- [FOLDER] [--out FOLDER]
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { createHarness, type LiveEvent, LongreinError } from 'longrein';
import { standIn } from './stand-in.ts';
import { salesTools } from './tools.ts';

const TASK = "Analyse last week's sales, find the three categories that fell most, write a report.";
const INSTRUCTIONS = `You are a sales analyst. "Last week" is the last full week in the data.
Take every figure from the tools. If fewer categories fell than you were asked for, say so.`;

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
  if (!existsSync(dataFolder))
    throw new LongreinError('no_data', `There is no folder ${dataFolder}.`, 'Name one that holds orders.csv.');
  console.log(
    model
      ? `Model: ${model}`
      : 'LONGREIN_MODEL is not set, so a scripted stand-in plays the model. The tools are real.',
  );
  const harness = await createHarness({
    store: join(outFolder, '.longrein/longrein.db'),
    models: { main: model || standIn },
    tools: salesTools(dataFolder, outFolder),
    agents: { analyst: { model: 'main', instructions: INSTRUCTIONS, tools: ['*'] } },
  });
  try {
    // A run on the same data that was killed goes on from its last step.
    const unfinished = await harness.runs.list({ status: ['running', 'queued'] });
    const orphan = unfinished.find(({ session }) => session.endsWith(` ${dataFolder}`));
    console.log(orphan ? `Resuming ${orphan.id}.\n` : `Task: ${TASK}\n`);
    const { id } =
      orphan ?? (await harness.submit({ input: TASK, session: `${new Date().toISOString()} ${dataFolder}` }));
    const run = await harness.resume(id, { onEvent: show });
    console.log(run.status === 'stopped' ? `\n${run.error?.message}` : '');
    const messages = await harness.sessions.messages(run.session);
    return messages.some((message) => message.role === 'tool' && message.name === 'write_report' && !message.isError);
  } finally {
    await harness.close();
  }
}

try {
  process.exitCode = (await writeReport()) ? 0 : 1;
} catch (error) {
  if (!(error instanceof LongreinError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
