// A declared command's words. An argument fills a word and never becomes an option, a script or another word.
import { basename } from 'node:path';
import { ToolError } from '../../../errors.ts';
import { toText } from '../../../json.ts';
import { type Args, fill, placeholdersIn } from '../http/template.ts';

const INTERPRETERS = /^((ba|da|z|k|a|fi)?sh|python[\d.]*|node|perl|ruby|php|pwsh)$/;
const TAKES_SCRIPT = /^(-[a-z]*[ce]|-[prE]|--eval|--print|-Command)$/;
const LONGEST_WORD_BYTES = 100_000;

/** Where the words hold a script for an interpreter, as in `sh -c SCRIPT`. Its braces are the script's own. */
export function scriptAt(command: string, words: readonly string[]): number {
  const interpreter = [command, ...words].findIndex((word) => INTERPRETERS.test(basename(word)));
  const option = words.findIndex((word, at) => at >= interpreter && TAKES_SCRIPT.test(word));
  const options = words.slice(interpreter, option);
  // After a script's file name, -c is that script's own option.
  return interpreter < 0 || option < 0 || options.some((word) => /\.\w+$/.test(word)) ? -1 : option + 1;
}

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
