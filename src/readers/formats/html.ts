// HTML as Markdown: the text that a visitor sees, with its headings, lists, links and tables.
import { DomUtils, ElementType, parseDocument } from 'htmlparser2';
import { markdownTable } from './table.ts';

type Node = ReturnType<typeof parseDocument>['children'][number];
type Element = Extract<Node, { attribs: unknown }>;

const UNSEEN = new Set('script style template noscript svg title nav'.split(' '));
const BLOCKS = new Set(
  `address article aside blockquote caption dd details div dl dt fieldset figcaption figure footer form header hr main
  ol p section summary td th tr ul`.split(/\s+/),
);
const WIDEST_SPAN = 1000;

const isTag = (node: Node): node is Element => ElementType.isTag(node);

const isHidden = ({ name, attribs }: Element): boolean =>
  UNSEEN.has(name) || 'hidden' in attribs || /display\s*:\s*none/i.test(attribs.style ?? '');

const childrenOf = ({ children }: Element, ...names: string[]): Element[] =>
  children.filter((node): node is Element => isTag(node) && names.includes(node.name) && !isHidden(node));

const block = (text: string): string => `\n\n${text.trim()}\n\n`;
const contentOf = ({ children }: { children: Node[] }): string => children.map(render).join('');
const spanOf = (value = ''): number => Math.min(Math.max(Number.parseInt(value, 10) || 1, 1), WIDEST_SPAN);

function renderTable(table: Element): string {
  const rows = childrenOf(table, 'thead', 'tbody', 'tfoot', 'tr').flatMap((part) =>
    part.name === 'tr' ? part : childrenOf(part, 'tr'),
  );
  // A table around tables or headings only lays out the page.
  const isLayout = rows.some((row) => DomUtils.existsOne(({ name }) => /^(table|h[12])$/.test(name), row.children));
  if (isLayout || rows.length === 0) return block(contentOf(table));
  const grid = rows.map((): string[] => []);
  for (const [top, row] of rows.entries()) {
    let left = 0;
    for (const cell of childrenOf(row, 'td', 'th')) {
      while (grid[top]![left] !== undefined) left++;
      const [text, width] = [contentOf(cell).trim(), spanOf(cell.attribs.colspan)];
      for (const cells of grid.slice(top, top + spanOf(cell.attribs.rowspan)))
        for (let at = left; at < left + width; at++) cells[at] = text;
    }
  }
  return childrenOf(table, 'caption').map(render).join('') + block(markdownTable(grid));
}

function renderList(list: Element): string {
  let number = Number.parseInt(list.attribs.start ?? '', 10) || 1;
  const renderItem = (node: Node): string =>
    isTag(node) && node.name === 'li' ? `\n${number++}. ${render(node).trim().slice(2)}` : render(node);
  return block(list.children.map(renderItem).join(''));
}

function render(node: Node): string {
  if (node.type === ElementType.Text) return node.data.replaceAll(/\s+/g, ' ');
  if (!isTag(node) || isHidden(node)) return '';
  const { name, attribs } = node;
  if (name === 'table') return renderTable(node);
  if (name === 'ol') return renderList(node);
  if (name === 'pre') return block(`\`\`\`\n${DomUtils.textContent(node).trimEnd()}\n\`\`\``);
  if (name === 'br') return '\n';
  if (name === 'img') return attribs.alt ? `[image: ${attribs.alt}]` : '';
  const text = contentOf(node);
  if (name === 'li') return `\n- ${text.trim()}`;
  if (!text.trim()) return text;
  if (/^h[1-6]$/.test(name)) return block(`${'#'.repeat(Number(name[1]))} ${text.replaceAll(/\s+/g, ' ').trim()}`);
  if (name === 'a' && /^(https?|mailto):/.test(attribs.href ?? '') && !text.includes('\n'))
    return `[${text}](${attribs.href})`;
  // Without their marks, an old price would stand as valid, and 10² would be 102.
  if (name === 's' || name === 'del' || name === 'strike') return `~~${text}~~`;
  if (name === 'sup') return `^${text}`;
  return BLOCKS.has(name) ? block(text) : text;
}

export const readHtml = (html: string): string =>
  contentOf(parseDocument(html))
    .split('\n')
    .map((line) => line.trimEnd())
    .join('\n')
    .replaceAll(/\n{3,}/g, '\n\n')
    .trim();
