// Cuts a document into passages that can each be understood alone.
import { stripVTControlCharacters } from 'node:util';
import { estimateTokens, splitByTokens } from '../../../base/messages/tokens.ts';
import type { DocumentText } from '../../../readers/document.ts';

/** Two or three fit one turn's recall. */
const PASSAGE_TOKENS = 150;
const LONGEST_TITLE = 200;

/** `text` begins with `title`, the headings above it, which often hold the only words that name its subject. */
export type Passage = { text: string; title?: string; page?: number };

const TABLE_RULE = /^\s*\|?\s*:?-+:?\s*(\|\s*:?-+:?\s*)*\|?$/;

const cellsOf = (row: string): string[] =>
  row
    .trim()
    .replaceAll(/^\||\|$/g, '')
    .split(/(?<!\\)\|/)
    .map((cell) => cell.trim());

/** A row too wide to stand under its header has each cell behind its column's name, and the first in every piece. */
function* piecesOfRow(header: string, row: string): Generator<string> {
  const names = cellsOf(header);
  const [first = '', ...rest] = cellsOf(row).flatMap((cell, at) => (cell ? `${names[at] ?? ''}: ${cell}` : []));
  const isKey = rest.length > 0 && estimateTokens(first) < PASSAGE_TOKENS / 3;
  for (const piece of splitByTokens((isKey ? rest : [first, ...rest]).join('\n'), PASSAGE_TOKENS))
    yield isKey ? `${first}\n${piece}` : piece;
}

/** Whole rows, each time under the header. */
function* piecesOfTable([header = '', rule = '', ...rows]: readonly string[]): Generator<string> {
  const head = `${header}\n${rule}`;
  const room = Math.max(PASSAGE_TOKENS - estimateTokens(head), PASSAGE_TOKENS / 3);
  let [piece, tokens] = [head, 0];
  for (const row of rows) {
    const more = estimateTokens(row);
    if (tokens > 0 && tokens + more > room) {
      yield piece;
      [piece, tokens] = [head, 0];
    }
    if (estimateTokens(head) + more > 1.5 * PASSAGE_TOKENS) yield* piecesOfRow(header, row);
    else [piece, tokens] = [`${piece}\n${row}`, tokens + more];
  }
  if (tokens > 0) yield piece;
  else if (rows.length === 0) yield* splitByTokens(header, PASSAGE_TOKENS);
}

function* piecesOf(body: string): Generator<string> {
  if (estimateTokens(body) <= PASSAGE_TOKENS) return yield body;
  const lines = body.split('\n');
  let from = 0;
  for (let at = 1; at < lines.length; at++) {
    const line = lines[at]!;
    if (at === from || !line.includes('|') || !lines[at - 1]!.includes('|') || !TABLE_RULE.test(line)) continue;
    const top = at - 1;
    while (lines[at + 1]?.includes('|')) at++;
    yield* splitByTokens(lines.slice(from, top).join('\n'), PASSAGE_TOKENS);
    yield* piecesOfTable(lines.slice(top, (from = at + 1)));
  }
  yield* splitByTokens(lines.slice(from).join('\n'), PASSAGE_TOKENS);
}

/** No passage crosses a page, and a heading holds until the next one, on whatever page. */
export function* passagesOf({ text, pages }: DocumentText): Generator<Passage> {
  const headings: string[] = [];
  let lines: string[] = [];
  let [isCode, isBare] = [false, false];
  let page: number | undefined;

  /** `nextLevel` is that of the heading which follows. A heading with nothing under it may be a rule in itself. */
  function* flush(nextLevel: number): Generator<Passage> {
    const path = headings.filter(Boolean).join(' > ');
    const body = lines
      .join('\n')
      .replaceAll(/\n{3,}/g, '\n\n')
      .trim();
    const isAlone = !body && isBare && nextLevel <= headings.length;
    const title = path.slice(0, LONGEST_TITLE).toWellFormed() || undefined;
    for (const piece of piecesOf(isAlone ? path : body))
      if (piece.trim()) yield { text: `${isAlone ? '' : (title ?? '')}\n${piece.trim()}`.trim(), title, page };
    lines = [];
    isBare &&= !body;
  }

  for (const [at, part] of (pages ?? [text]).entries()) {
    page = pages && at + 1;
    for (const written of stripVTControlCharacters(part).split(/\r\n?|\n/)) {
      const line = written.trimEnd();
      if (/^(```|~~~)/.test(line)) isCode = !isCode;
      const [, marks, title = ''] = (!isCode && /^(#{1,6})\s+(.*)/.exec(line)) || [];
      if (!marks) {
        lines.push(line);
        continue;
      }
      yield* flush(marks.length);
      headings.length = marks.length - 1;
      headings.push(title);
      isBare = true;
    }
    yield* flush(Infinity);
  }
  yield* flush(0);
}
