import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import { digestValue, isRecord, parseJson } from '../../../base/json.ts';
import type { Cli } from '../../../kernel/cli/cli.ts';
import { command, type CommonOptions, group, parseCount } from '../../../kernel/cli/command.ts';
import { oneLine, print, printJson, printTable } from '../../../kernel/cli/terminal.ts';
import type { EvalsMembers } from '../api.ts';
import type { EvalCase } from '../cases.ts';
import { type EvalReport, passesOf, toJUnit, type Trial } from '../report.ts';

type Options = CommonOptions & {
  repeats: number;
  concurrency?: number;
  judge?: string;
  against?: string;
  junit?: string;
  minPass: number;
  resume?: boolean;
  save?: boolean;
};

export type EvalsCli = Cli<EvalsMembers, { anyAgentRemembers: boolean }>;

const BAR_WIDTH = 24;
const EMPTY_STORE =
  'The cases ran on an empty store, without its memories and what `memory load` has read. To test with a folder, name it as `knowledge` in the config.';

const percent = (share: number): string => `${Math.round(share * 1000) / 10}%`;

function parseShare(text: string): number {
  const share = text.endsWith('%') ? Number(text.slice(0, -1)) / 100 : Number(text);
  if (text.trim() && share >= 0 && share <= 1) return share;
  throw new InvalidArgumentError('Write a share such as 0.9 or 90%.');
}

function drawProgress(done: number, total: number): void {
  if (!process.stderr.isTTY) return;
  const bar = '█'.repeat(Math.round((BAR_WIDTH * Math.min(done, total)) / total)).padEnd(BAR_WIDTH, '░');
  process.stderr.write(`\r\u001b[K${done < total ? `${bar} ${done}/${total}` : ''}`);
}

/** On a store in memory, so that a prompt under test is not published and no run joins the real history. */
async function evaluate(cli: EvalsCli, file: string, cases: EvalCase[], config: string | undefined, options: Options) {
  const deployment = await cli.loadProject({ config }, 'models');
  const progress = join(deployment.source.folder, '.longrein', `eval-${digestValue([resolve(file), config])}.jsonl`);
  const lines = options.resume && existsSync(progress) ? readFileSync(progress, 'utf8').split('\n') : [];
  const done = lines.map(parseJson).filter(isRecord) as Trial[];
  mkdirSync(dirname(progress), { recursive: true, mode: 0o700 });
  if (!options.resume) rmSync(progress, { force: true });

  const harness = await cli.openHarness({ ...deployment, store: ':memory:' });
  let count = done.length;
  try {
    const report = await harness.evals.run(cases, {
      ...options,
      name: config ? `${basename(file)} with ${basename(config)}` : basename(file),
      done,
      onTrial(trial) {
        // The line break comes first, in case the last line was cut off.
        appendFileSync(progress, `\n${JSON.stringify(trial)}`);
        drawProgress(++count, cases.length * options.repeats);
      },
    });
    return { report, progress, mayLackMemory: report.passRate < 1 && cli.provided(deployment).anyAgentRemembers };
  } finally {
    await harness.close();
  }
}

function show(reports: EvalReport[]): void {
  const [{ cases, repeats }] = reports as [EvalReport];
  const row = (title: string, cell: (report: EvalReport) => string): string[] => [title, ...reports.map(cell)];
  printTable(
    row('CASE', ({ name }) => name),
    [
      ...cases.map(({ name }, at) =>
        row(oneLine(name, 50), (report) => `${passesOf(report.cases[at]!.trials)}/${repeats}`),
      ),
      row('passed', ({ passRate, interval }) => `${percent(passRate)} (95%: ${interval.map(percent).join(' to ')})`),
      ...(repeats > 1 ? [row(`pass^${repeats}`, ({ passK }) => percent(passK.at(-1) ?? 0))] : []),
      row('cost', ({ cost }) => (cost === undefined ? 'no price' : `$${cost.toFixed(4)}`)),
    ],
  );
  for (const { name, trials } of cases)
    for (const fault of new Set(trials.flatMap((trial) => trial.faults)))
      print(`✗ ${oneLine(name, 50)}: ${oneLine(fault, 300)}`);
}

const run = (cli: EvalsCli): Command =>
  command('run <file>', 'run the cases in a YAML, JSON Lines or CSV file, or a module')
    .option('--repeats <count>', 'trials of each case', parseCount, 1)
    .option('--concurrency <count>', 'trials at once', parseCount)
    .option('--judge <model>', 'the model that judges')
    .option('--against <config>', 'run another config too, and show both')
    .option('--junit <file>', 'write a JUnit report')
    .option('--min-pass <share>', 'exit with 1 below this pass rate', parseShare, 1)
    .option('--resume', 'keep the trials of an eval that was interrupted')
    .option('--save', 'keep the report in the store, for the console')
    .action(async (file: string, options: Options) => {
      const cases = await (await import('../case-files.ts')).readCases(file);
      const results = [await evaluate(cli, file, cases, options.config, options)];
      if (options.against) results.push(await evaluate(cli, file, cases, options.against, options));
      const reports = results.map(({ report }) => report);
      if (options.json) printJson(options.against ? reports : reports[0]);
      else show(reports);
      if (!options.json && results.some(({ mayLackMemory }) => mayLackMemory)) print(EMPTY_STORE);
      if (options.junit) {
        mkdirSync(dirname(options.junit), { recursive: true });
        writeFileSync(options.junit, toJUnit(reports));
      }
      if (options.save)
        await cli.withHarness(options, 'store', async (harness) => {
          for (const report of reports) await harness.evals.save(report);
        });
      for (const { progress } of results) rmSync(progress, { force: true });
      if (reports[0]!.passRate < options.minPass - 1e-9) process.exitCode = 1;
    });

const from = (cli: EvalsCli): Command =>
  command('from <runs...>', 'print cases made from runs, with sensitive values masked').action(
    (ids: string[], options: CommonOptions) =>
      cli.withHarness(options, 'store', async (harness) => {
        const cases = await Promise.all(ids.map((id) => harness.evals.caseFrom(id)));
        if (options.json) printJson(cases);
        else print((await import('yaml')).stringify(cases).trimEnd());
      }),
  );

const canary = (cli: EvalsCli): Command =>
  command('canary <prompt>', "compare a prompt's canary with its stable version").action(
    (prompt: string, options: CommonOptions) =>
      cli.withHarness(options, 'store', async (harness) => {
        const comparison = await harness.compare(prompt);
        const { worseOn } = comparison;
        if (worseOn.length > 0) process.exitCode = 1;
        if (options.json) return printJson(comparison);
        const rows = (['stable', 'canary'] as const).map((name) => {
          const { version, failures, toolErrors, badFeedback, latencyMs, meanCost } = comparison[name];
          const counts = [failures, toolErrors, badFeedback].map(({ bad, of }) => `${bad}/${of}`);
          return [`${name} (${version})`, ...counts, `${Math.round(latencyMs.p95)} ms`, meanCost?.toFixed(4) ?? ''];
        });
        printTable(['ARM', 'FAILURES', 'TOOL ERRORS', 'BAD FEEDBACK', 'P95', 'USD/RUN'], rows);
        print(
          worseOn.length > 0
            ? `The canary is clearly worse on ${worseOn.join(' and ')}.`
            : 'The canary is not clearly worse.',
        );
      }),
  );

export const evalCommand = (cli: EvalsCli): Command =>
  group('eval', 'run test cases, make them from runs, and judge a canary', [run(cli), from(cli), canary(cli)]);
