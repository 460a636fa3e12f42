// Finds each place where a code is raised or logged, with the words that go with it.
import { limits } from '../../src/base/config/fields.ts';
import { limitReached } from '../../src/kernel/runtime/limits.ts';
import { page, table } from './markdown.js';
import { nodes } from './syntax.js';

const CODE = /^[a-z]+(_[a-z0-9]+)*$/;
/** These take a code, followed by the message and the hint. */
const MAKERS = /^(?!config).*Error$|^super$/;
/** These take a code last, and word the fault themselves. */
const CHECKS = /^(check|decodeText)/;
const MOST_WORDINGS = 2;

/** A text, with … for what varies. */
function textOf(node) {
  switch (node?.type) {
    case 'Literal':
      return typeof node.value === 'string' ? node.value : '…';
    case 'TemplateLiteral':
      return node.quasis.map(({ value }) => value.cooked).join('…');
    case 'BinaryExpression':
      return textOf(node.left) + textOf(node.right);
    case 'ConditionalExpression':
      return textOf(node.alternate);
    case 'Identifier':
      return textOf(valueOf(node));
    default:
      return '…';
  }
}

/** The constant of that name in the nearest block around it. */
function valueOf({ name, parent }) {
  for (let block = parent; block; block = block.parent) {
    if (block.params?.some((each) => each.name === name)) return undefined;
    const declared = [block.body ?? block.consequent]
      .flat()
      .flatMap((each) => (each?.declaration ?? each)?.declarations ?? []);
    const found = declared.find(({ id }) => id.name === name);
    if (found) return found.init;
  }
  return undefined;
}

/** What goes with a text, if it stands where a code does. */
function siteOf(node) {
  const { parent } = node;
  if (parent.type === 'Property' && parent.key.name === 'code' && parent.value === node) {
    const field = (name) => parent.parent.properties.find(({ key }) => key?.name === name)?.value;
    if (node.value === 'custom' || !(field('message') ?? field('detail'))) return undefined;
    const isAlert = field('alert') !== undefined || (!field('level') && node.file.path.includes('alerts'));
    return {
      words: [field('message') ?? field('detail'), field('hint')],
      level: field('level')?.value ?? (isAlert && 'warn'),
      isAlert,
    };
  }
  if (parent.arguments?.includes(node)) {
    const callee = parent.callee.type === 'Super' ? 'super' : (parent.callee.name ?? '');
    const next = parent.arguments.slice(parent.arguments.indexOf(node) + 1);
    if (MAKERS.test(callee) && next.length > 0) return { words: next.slice(0, 2) };
    if (CHECKS.test(callee) && node.value.startsWith('invalid_')) return { words: [] };
  }
  if (parent.type === 'SwitchCase' && parent.parent.discriminant.name === 'code') {
    const { consequent } = parent.parent.cases.find((each) => each.start >= parent.start && each.consequent.length > 0);
    return { words: [consequent.at(-1).argument] };
  }
  if (parent.elements?.[0] === node && node.value.includes('_') && /^[A-Z].* .*\.$/.test(parent.elements[1]?.value))
    return { words: [parent.elements[1]] };
  const isDefault =
    parent.right === node &&
    ['AssignmentPattern', 'LogicalExpression'].includes(parent.type) &&
    parent.operator !== '&&';
  if (isDefault && /\bcode$/.test(node.file.text.slice(parent.left.start, parent.left.end))) return { words: [] };
  return undefined;
}

/** As Markdown that shows the text as it is, but for its code spans. */
const wordingOf = (texts) =>
  texts
    .filter((text) => /\w/.test(text))
    .join(' ')
    .replaceAll(/…(\s*…)+/g, '…')
    .replaceAll(/\s+/g, ' ')
    .replaceAll(/(`[^`]*`)|[<*[]/g, (found, span) => span ?? `\\${found}`);

function wordingsOf(sites) {
  const all = [...new Set(sites.map(({ wording }) => wording).filter(Boolean))];
  return [...all.slice(0, MOST_WORDINGS), ...(all.length > MOST_WORDINGS ? ['And others.'] : [])].join('<br>') || '…';
}

export function errorsPage() {
  const sites = nodes.flatMap((node) => {
    const code = (node.type === 'Literal' || node.parent?.shorthand) && textOf(node);
    const site = code && CODE.test(code) && siteOf(node);
    return site ? { ...site, code, wording: wordingOf(site.words.map(textOf)) } : [];
  });
  // Their codes are put together when they are raised.
  for (const name of Object.keys(limits.shape).filter((each) => each !== 'toolCallsPerMinute')) {
    const { code, message, hint } = limitReached(name, '…', '…').error;
    sites.push({ code, wording: wordingOf([message.replace('NaN', '…'), hint]) });
  }
  const byCode = (some) => [...Map.groupBy(some, ({ code }) => code)].toSorted(([a], [b]) => (a < b ? -1 : 1));
  const levelsOf = (some) => [...new Set(some.map(({ level, isAlert }) => (isAlert ? 'alert' : level)))].join(', ');
  return page(
    'Error codes',
    'A code is stable, and the words are not. … stands for what varies.',
    '## Errors',
    "These are the `code` of a thrown `LongreinError`, of a run's `error`, or of an HTTP problem.",
    table(
      ['Code', 'Message and hint'],
      byCode(sites.filter(({ level }) => !level)).map(([code, some]) => [`\`${code}\``, wordingsOf(some)]),
    ),
    '## Log entries',
    'These go to `log`, and an [alert](../audit.md#alerts) also to your webhook.',
    table(
      ['Code', 'Level', 'Message'],
      byCode(sites.filter(({ level }) => level)).map(([code, some]) => [
        `\`${code}\``,
        levelsOf(some),
        wordingsOf(some),
      ]),
    ),
  );
}
