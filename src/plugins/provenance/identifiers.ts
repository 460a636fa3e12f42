// Which of a call's arguments say whom, what or how much. Their names and their shapes decide.
import { isRecord } from '../../base/json.ts';

/**
 * A `recipient` is where data or money goes, and a `link` stands inside free text. A `name` is any other short text,
 * which a model may well have worded itself.
 */
export type Role = 'recipient' | 'url' | 'id' | 'path' | 'amount' | 'link' | 'name' | 'text';

export type Argument = { field: string; value: string; role: Role };

const oneOf = (words: string): RegExp => new RegExp(`^(?:${words.replaceAll(' ', '|')})(?:e?s)?$`);

/** By the last word of a field's name. */
const ROLES: readonly [Role, RegExp][] = [
  ['url', oneOf('url uri link href host hostname domain endpoint webhook website')],
  [
    'recipient',
    oneOf(
      'to cc bcc recipient receiver destination email mail phone mobile channel chat user username member participant ' +
        'attendee guest invitee assignee owner account iban payee beneficiary wallet 收件人 收款人 账号 邮箱',
    ),
  ],
  ['id', oneOf('id uuid guid number no ref reference sku key token password order invoice ticket card 订单号 编号')],
  ['path', oneOf('path file filename folder directory dir bucket 路径')],
  ['amount', oneOf('amount price total sum fee cost cent credit discount quantity qty 金额 数量')],
  ['text', oneOf('text body content message subject title description note comment reason summary memo query code')],
];
const ADDRESSEE = /^(?:recipient|user|channel|chat|account|member|thread|ticket|conversation|phone)s?$/;

const LONGEST_NAME = 80;
const URL = /^(?:[a-z][a-z\d+.-]{0,20}:\/\/|www\.)\S+$/i;
const EMAIL = /^[^\s@]+@[^\s@]+$/;
const MOMENT = /^(?:\d{4}-\d\d-\d\d(?:[T ][\d:.]+(?:Z|[+-][\d:]+)?)?|\d\d?:\d\d(?::\d\d)?)$/;
const WORD_WITH_DIGIT = /^(?=\D*\d)[\w#.:-]{5,}$/;
const HOST = /^(?:[a-z\d-]+\.)+(?:[a-z]{2,}[/?]|(?:com|net|org|info|biz|io|co|me|cn|ru|xyz|top|app|dev)$)/i;

function roleByName(key: string): Role | undefined {
  const words = key
    .replaceAll(/([a-z\d])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .split(/[\s_.-]+/);
  const role = ROLES.find(([, names]) => names.test(words.at(-1)!))?.[0];
  const namesAddressee = (role === 'id' || role === undefined) && ADDRESSEE.test(words.at(-2) ?? '');
  return namesAddressee && /^(?:id|name|number)s?$/.test(words.at(-1)!) ? 'recipient' : role;
}

function roleOf(named: Role | undefined, value: string | number): Role | undefined {
  if (typeof value === 'number') return value === 0 && named === 'amount' ? undefined : (named ?? 'text');
  if (value === '' || MOMENT.test(value)) return undefined;
  if (URL.test(value) && named !== 'text') return 'url';
  if (named) return named;
  if (value.length > LONGEST_NAME) return 'text';
  if (EMAIL.test(value) || WORD_WITH_DIGIT.test(value)) return 'id';
  return /^(?:~|\.{0,2})\/\S/.test(value) ? 'path' : 'name';
}

function linksIn(text: string): string[] {
  const words = text.split(/[^!#-&*-;=?-Z\\^_a-z~]+/).map((word) => /^[*_]*(.*[\w/=])?/.exec(word)![1] ?? '');
  return words.flatMap((word) => {
    const start = word.search(/https?:\/\/|www\./i);
    return start >= 0 ? word.slice(start) : HOST.test(word) ? word : [];
  });
}

/** Every value that the model chose. The `bound` arguments are the config's. */
export function argumentsOf(input: Record<string, unknown>, bound: object = {}): Argument[] {
  const found = new Map<string, Argument>();
  const add = (field: string, value: string, role: Role): void => {
    found.set(`${role} ${value}`, { field, value, role });
    if (role === 'text' || role === 'name') for (const link of linksIn(value)) add(field, link, 'link');
  };
  const visit = (value: unknown, field: string, named: Role | undefined): void => {
    if (Array.isArray(value)) for (const item of value) visit(item, field, named);
    else if (isRecord(value)) {
      for (const [key, item] of Object.entries(value)) {
        if (EMAIL.test(key) || URL.test(key)) add(field, key, 'id');
        visit(item, `${field}.${key}`, roleByName(key) ?? (named === 'recipient' ? named : undefined));
      }
    } else if (typeof value === 'string' || typeof value === 'number') {
      const given = typeof value === 'string' ? value.trim() : value;
      const role = roleOf(named, given);
      const isList = role === 'recipient' && /@.*[,;]/s.test(String(given).slice(0, 400));
      for (const each of isList ? String(given).split(/[,;]/) : [String(given)])
        if (role && each.trim()) add(field, each.trim(), role);
    }
  };
  for (const [key, value] of Object.entries(input)) if (!Object.hasOwn(bound, key)) visit(value, key, roleByName(key));
  return [...found.values()];
}

export const namesRecipient = (key: string): boolean => ['recipient', 'url'].includes(roleByName(key) ?? '');

/** Whether it must exist already, so that a model cannot rightly have made it up. */
export const isReference = ({ field, value, role }: Argument): boolean =>
  (role === 'id' || role === 'recipient') &&
  (EMAIL.test(value) || (WORD_WITH_DIGIT.test(value) && roleByName(field) !== undefined)) &&
  !/idempoten|nonce|password|request|^new/i.test(field);
