// A declared command's words. An argument fills a word and never becomes an option, a script or another word.
import { basename } from 'node:path';
import { ToolError } from '../../../base/errors.ts';
import { toText } from '../../../base/json.ts';
import { type Args, fill, placeholdersIn } from '../http/template.ts';

const INTERPRETERS = /^((ba|da|z|k|a|fi)?sh|python[\d.]*|node|perl|ruby|php|pwsh)$/;
const TAKES_SCRIPT = /^(-[a-z]*[ce]|-[pE]|--eval|--print|-Command)$/;
const TAKES_MODULE = /^(-r|--(import|require|loader|env-file))$/;
/** Their first word that is no option is the script. */
const FILTERS = /^([gmn]?awk|g?sed)$/;
const SQL = /^\s*(select\b[^]*\bfrom|insert\s+into|update\b[^]*\bset|delete\s+from)\b/i;
const LONGEST_WORD_BYTES = 100_000;

/** The program may be run by another, as by `env`. Returns where its own words start. */
const wordsOf = (program: RegExp, command: string, words: readonly string[]): number =>
  [command, ...words].findIndex((word) => program.test(basename(word)));

/** Where the words hold a script for an interpreter, as in `sh -c SCRIPT`. Its braces are the script's own. */
export function scriptAt(command: string, words: readonly string[]): number {
  const firstPlain = (from: number): number =>
    words.findIndex((word, at) => at >= from && !word.startsWith('-') && !/^-[Fv]$/.test(words[at - 1] ?? ''));
  if (FILTERS.test(basename(command))) return firstPlain(0);
  const start = wordsOf(INTERPRETERS, command, words);
  if (start < 0) return -1;
  const isPhp = basename([command, ...words][start] ?? '') === 'php';
  const option = words.findIndex((word, at) => at >= start && (TAKES_SCRIPT.test(word) || (isPhp && word === '-r')));
  // After a script's file name, -c is that script's own option.
  const file = words.findIndex(
    (word, at) => at >= start && /^[^-].*\.\w+$/.test(word) && !TAKES_MODULE.test(words[at - 1] ?? ''),
  );
  return option < 0 || (file >= 0 && file < option) ? -1 : firstPlain(option + 1);
}

/** An interpreter that is given no script takes its standard input as one. */
export function runsItsInput(command: string, words: readonly string[]): boolean {
  const start = wordsOf(INTERPRETERS, command, words);
  return start >= 0 && words.slice(start).every((word) => word.startsWith('-'));
}

export const isSql = (template: string): boolean => SQL.test(template);

/** A word that is one placeholder is left out with its argument, and becomes several for a list. */
export function fillWords(words: readonly string[], script: number, args: Args): string[] {
  const optionsEnd = words.includes('--') ? words.indexOf('--') : words.length;
  return words.flatMap((template, at) => {
    if (at === script) return template;
    const [name] = placeholdersIn(template);
    return [fill(template, args) ?? []].flat().map((value) => {
      const word = toText(value);
      const refuse = (problem: string): Error => new ToolError(`The argument "${name}" ${problem}.`);
      if (word.includes('\0')) throw refuse('holds a NUL character');
      if (Buffer.byteLength(word) > LONGEST_WORD_BYTES) throw refuse(`is over ${LONGEST_WORD_BYTES} bytes long`);
      if (at < optionsEnd && word.startsWith('-') && !template.startsWith('-') && !/^-\d+(\.\d+)?$/.test(word))
        throw refuse('starts with "-", so the command would read it as an option');
      return word;
    });
  });
}
