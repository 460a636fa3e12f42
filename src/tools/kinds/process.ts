// A command as a tool.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { LongreinError, ToolError } from '../../base/errors.ts';
import { parseExactly, toJson } from '../../base/json.ts';
import { suggest } from '../../base/spelling.ts';
import { confine, type Confined, explain, startUnconfined } from '../../sandbox/confined.ts';
import type { Policy } from '../../sandbox/policy.ts';
import { findProgram, type Needs, needsOfCode, needsOfProgram } from '../../sandbox/view.ts';
import { LONGEST_OUTPUT, Stopped } from '../../sandbox/worker.ts';
import { type Args, fillText, placeholdersIn } from './http/template.ts';
import type { Implementation, KindContext } from './kind.ts';
import { fillWords, isSql, runsItsInput, scriptAt } from './process/command-line.ts';
import { type ConfinedTool, type Job, Supervisor } from './process/supervise.ts';

type Config = {
  command: string;
  args?: readonly string[];
  stdin?: string;
  output?: 'text' | 'json';
  noEffectCodes?: readonly number[];
};

const SCRIPT_FILE = /\.([cm]?[jt]s|py|rb|pl|php|sh|bash|r|lua|jar)$/i;

function checkPlaceholders(
  { command, args = [], stdin }: Config,
  script: number,
  tool: ConfinedTool,
  context: KindContext,
): void {
  const names = Object.keys(tool.inputSchema.properties ?? {});
  const argumentIn = (template: unknown): string | undefined =>
    placeholdersIn(template).find((name) => names.includes(name));
  // In a shell, ${name} is a variable.
  const inScript = argumentIn([args[script]?.replaceAll('${', ''), runsItsInput(command, args) && stdin]);
  if (inScript) {
    const hint = `Add "{${inScript}}" as a word after the script (in a shell: after a name for $0), or let the script read standard input.`;
    throw context.wrong(`${tool.name} puts {${inScript}} into a script, where it would run as code.`, hint);
  }
  const inSql = argumentIn([...args, stdin ?? ''].filter(isSql));
  if (inSql)
    throw context.wrong(`${tool.name} puts {${inSql}} into SQL, where it would run as code.`, 'Make it an `sql` tool.');
  const stray = placeholdersIn([args.filter((_, at) => at !== script), stdin]).find((name) => !names.includes(name));
  if (stray) {
    const hint = `${suggest(stray, names)} For a brace, write \\{.`;
    throw context.wrong(`${tool.name} uses {${stray}}, which is not in its input schema.`, hint);
  }
}

/** A script that the declaration itself names is shown. One that a model names is not, and neither is data. */
function needsOfWords(words: readonly string[], folder: string): Needs[] {
  const scripts = words.filter((word) => SCRIPT_FILE.test(word) && placeholdersIn(word).length === 0);
  return scripts
    .map((word) => resolve(folder, word))
    .filter((path) => existsSync(path))
    .map(needsOfCode);
}

function jobOf(confined: Confined, input: string, config: Config, policy: Policy | undefined, name: string): Job {
  const chunks: Buffer[] = [];
  let [bytes, fault] = [0, ''];
  const stop = (reason: string): void => {
    fault ||= reason;
    void confined.kill();
  };
  confined.stdin.end(input);
  confined.stdout.on('data', (chunk: Buffer) => {
    if ((bytes += chunk.length) <= LONGEST_OUTPUT) chunks.push(chunk);
    else stop(`was stopped when its output passed ${LONGEST_OUTPUT / 2 ** 20} MB.`);
  });
  const done = confined.ended.then((ending) => {
    const text = new TextDecoder().decode(Buffer.concat(chunks));
    if (fault) throw new Stopped(fault);
    if (ending.code !== 0) {
      const why = explain({ ...ending, errors: ending.errors || text.slice(-2000).trim() }, policy);
      throw !ending.limit && config.noEffectCodes?.includes(ending.code)
        ? new ToolError(`${name} ${why}`)
        : new Stopped(why);
    }
    if (config.output !== 'json') return text.replace(/\r?\n$/, '');
    const value = parseExactly(text);
    if (value === undefined) throw new Stopped(`ended well, but did not print JSON: ${text.slice(0, 200)}`);
    return value;
  });
  return { done, stop };
}

export function implementProcess(config: Config, tool: ConfinedTool, context: KindContext): Implementation {
  const { command, args: words = [], stdin } = config;
  const { folder } = context;
  if (/\s/.test(command) && !findProgram(command, folder))
    throw context.wrong(
      `${tool.name} has no program "${command}".`,
      'No shell reads it: put the words after the first into `args`.',
    );
  const script = scriptAt(command, words);
  checkPlaceholders(config, script, tool, context);
  const supervisor = new Supervisor(tool, context);
  const { policy, timeoutMs } = supervisor;

  // Looked up on each call: a machine that only checks the config or reads the store need not have it.
  async function start(args: Args): Promise<Job> {
    const kept: Needs[] = [];
    function asInRevision(word: string): string {
      const found = context.code?.find(resolve(folder, word));
      kept.push(...(found?.needs ?? []));
      return found && found.path !== resolve(folder, word) ? found.path : word;
    }
    const path = findProgram(command.includes('/') ? asInRevision(command) : command, folder);
    const declared = words.map(asInRevision);
    if (!path)
      throw new LongreinError(
        'invalid_config',
        `There is no program "${command}".`,
        'Install it, or give its path and make it executable.',
      );
    const argv = [path, ...fillWords(declared, script, args)];
    const input = stdin === undefined ? `${toJson(args)}\n` : fillText(stdin, args);
    const needs = [needsOfProgram(path), needsOfProgram(process.execPath), ...needsOfWords(declared, folder), ...kept];
    const confined = policy
      ? await confine({ argv, folder, needs }, policy, (policy.cores * timeoutMs) / 1000)
      : startUnconfined({ argv, folder, needs });
    return jobOf(confined, input, config, policy, tool.name);
  }

  return {
    effect: tool.effect ?? 'write',
    timeoutMs,
    execute: (args, call) => supervisor.run(call, () => start(args)),
  };
}
