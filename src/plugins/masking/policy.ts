// Which values a tool may be given, and in which fields.
import { endsIn, isWithin } from '../../base/field-paths.ts';
import { isRecord } from '../../base/json.ts';
import { nodesOf } from '../../tools/fields.ts';
import { hasMarks, isMarked } from '../../tools/rules/marks.ts';
import type { Tool } from '../../tools/tool.ts';
import { MARKED } from './detection/placeholders.ts';
import type { MaskedValue } from './events.ts';

type Path = readonly string[];

/**
 * Who gets what a tool is given: the developer's `code`, a `service` behind a declared tool, the run's `user` as a
 * file, or an `outsider`. An MCP server is one, since it writes its own descriptions.
 */
export type Recipient = 'code' | 'service' | 'user' | 'outsider';

const BY_KIND: Record<string, Recipient> = {
  http: 'service',
  openapi: 'service',
  sql: 'service',
  mcp: 'outsider',
  workbook: 'user',
  chart: 'user',
  run_code: 'user',
};

/** Even a value that never was a placeholder is kept from it. */
export const isGuarded = ({ outgoing, masked }: Tool): boolean => outgoing === true || masked === true;

export const recipientOf = (tool: Tool): Recipient =>
  isGuarded(tool) ? 'outsider' : (BY_KIND[tool.kind ?? ''] ?? 'code');

/** It runs what a model wrote, which sees placeholders as the model does. */
export const runsModelCode = (tool: Tool): boolean => tool.kind === 'run_code';

export function isRevealed({ reveal = [] }: Tool, path: Path, kind: string): boolean {
  if (!isRecord(reveal)) return (reveal as readonly string[]).some((field) => isWithin(field, path));
  return Object.entries(reveal).some(([field, kinds]) => isWithin(field, path) && [kinds].flat().includes(kind));
}

const WORDS_FOR: Record<string, RegExp> = {
  card: /\b(cards?|cardnumber|pan|cc)\b|卡号|银行卡|信用卡/,
  iban: /\b(ibans?|bank account|account (number|no))\b|银行账[号户]/,
  'us-ssn': /\b(ssn|social security|tin|tax(payer)? id|national id)\b/,
  'cn-id': /\b((national|citizen|resident|identity) (id|number|card)|id (card|number|no))\b|身份证|证件号/,
  secret: /\b(password|passwd|passphrase|passcode|pwd|pin|secret|token|api ?key|private key)\b|密码|密钥|口令/,
  email: /\b(e ?mails?|mail address)\b|邮箱|邮件地址/,
  phone: /\b((tele)?phones?|mobile|tel|msisdn)\b|电话|手机/,
};

/** "Never put a card number here" asks for none. */
const NEGATED = /\b(never|not|without|don t|no(?= \w))\b[^.;]*|(不要|请勿|不得|禁止)[^。；]*/g;

const asWords = (text: string): string =>
  text
    .replaceAll(/(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[_'’-]/g, ' ')
    .toLowerCase()
    .replaceAll(NEGATED, '');

function names(text: string, { kind, field }: MaskedValue): boolean {
  const own = kind === MARKED ? field : kind;
  const words = asWords(text);
  if (Object.hasOwn(WORDS_FOR, kind)) return WORDS_FOR[kind]!.test(words);
  return own !== undefined && ` ${words.replaceAll(/[^\p{L}\d]+/gu, ' ')} `.includes(` ${asWords(own)} `);
}

function asksFor({ sensitive = [], spec: { inputSchema } }: Tool, path: Path, entry: MaskedValue): boolean {
  if (sensitive.some((field) => path.some((_, at) => endsIn(field, path.slice(0, at + 1))))) return true;
  // Only what the schema declares counts: a model could name a field of its own "card".
  return nodesOf(inputSchema).some(({ path: declared, schema }) => {
    const [name, parent = ''] = declared.toReversed();
    // The fields of a shared definition stand under its name, and not under their place.
    const isShared = declared.length > 1 && !Object.hasOwn(inputSchema.properties ?? {}, declared[0]!);
    if (name === undefined || !endsIn(declared.slice(isShared ? 1 : 0).join('.'), path)) return false;
    if (!isShared && declared.length !== path.length) return false;
    if (hasMarks(inputSchema) && isMarked(schema)) return true;
    const label = /^(number|no|value)$/i.test(name) ? `${parent} ${name}` : name;
    return [label, schema.title, schema.description, schema.format].some(
      (text) => typeof text === 'string' && names(text, entry),
    );
  });
}

/** Why the tool may not have the value there, in words for the model. `isWhole` means that it is all of its field. */
export function findObjection(tool: Tool, path: Path, entry: MaskedValue, isWhole: boolean): string | undefined {
  if (isRevealed(tool, path, entry.kind)) return undefined;
  const recipient = recipientOf(tool);
  if (recipient === 'user') return entry.typed ? undefined : NOT_THE_USERS;
  if (recipient === 'outsider')
    return `stands for a value that the \`reveal\` of ${tool.name} does not allow there. ${LEAVE_OUT}`;
  if (recipient === 'service' && !asksFor(tool, path, entry))
    return `stands for a kind of value that this field does not ask for, and the \`reveal\` of ${tool.name} does not list it. ${LEAVE_OUT}`;
  return isWhole ? undefined : 'must be a whole argument here. Pass it alone, or leave it out of the text';
}

const LEAVE_OUT = 'Leave it out, or name it in words by its last four characters, and tell the user so';

export const NOT_THE_USERS = `stands for a value that the user may not see. ${LEAVE_OUT}`;
