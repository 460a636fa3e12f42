// What the words or the field around a number say that it is.

export const CUE_CHARS_BEFORE = 80;
const NEAR = 48;
export const CUE_CHARS_AFTER = 28;

const words = (latin: string, other: string): RegExp => new RegExp(`(?<![a-z])(?:${latin})(?![a-z])|${other}`, 'i');

const CUES = {
  card: words(
    '(?:credit|debit|bank|master)?cards?(?:no|num|number)?|ccn?|pan|visa|amex|maestro|unionpay|jcb|diners|(?:kredit)?karte|carte|tarjeta|cartão',
    '卡(?![在住顿了])|银联|カード',
  ),
  'us-ssn': words(
    'ssns?|s\\.s\\.n|ssid(?= is|:)|ss(?= ?#| n[ou])|itin|tin(?! of)|social(?! media|\\.[a-z])|soc\\.? ?sec|tax ?(?:payer)?[ _]?id',
    '社会安全|社會安全|社安|社保号|社会保障号',
  ),
  'cn-id': words('id[ _]?(?:card|number|no)|identity|resident|sfz', '身份证|身份證|证件'),
  phone: words('(?:tele|cell|smart)?phone|tel|mobile|cell|fax|call|whatsapp|reach|contact', '电话|電話|手机|手機'),
};

/** Cards that nobody pays with. */
const OTHER_CARD =
  /(?<![a-z])(?:sim|sd|memory|graphics|video|gift|loyalty|rewards?|member(?:ship)?|library|birthday|greeting)[ _-]?cards?|(?:会员|显|礼品|积分|内存|电话|手机|sim)卡/gi;

const NUMBER = '[ _-]?(?:numbers?|num|no\\.?|nr\\.?|ids?|code|ref|reference|#)';
/** These have a number, but also turn up in a sentence about a card: "the card for this order is …". */
const BUSINESS = 'order|invoice|shipment|parcel|package|ref|reference|confirmation|item|part|receipt';
const NUMBERED = `${BUSINESS}|transaction|txn|ticket|case|booking|reservation|claim|policy|product|model|request|trace|message|rma|po|batch|device|employee|badge|customer|user`;
const CODES =
  'tracking|waybill|awb|imei|iccid|serial|s/n|timestamp|isbn|ean|upc|gtin|sku|barcode|routing|fedex|usps|dhl';
const OTHER_NAME = `(?<![a-z])(?:(?:${CODES})s?(?:${NUMBER})?|(?:${NUMBERED})s?${NUMBER})|单号|單號|流水号|(?<!卡|证|证件)编号|编码|条形?码|序列号|时间戳|发票(?:号码?|代码)`;
const LINK = `(?: is| was)?[是为]?[\\s"':=#_[(-]{0,8}$`;
const OTHER_LABEL = new RegExp(
  `(?:${OTHER_NAME})(?: (?:for|of|on) (?:my|the|your|this)(?: [a-z]+){1,2}(?= is| was))?${LINK}`,
  'i',
);
const OTHER_TOPIC = new RegExp(`(?:(?<![a-z])(?:${BUSINESS})s?|订单|訂單|运单|快递)${LINK}|://[^\\s?]*/$`, 'i');
/** In "for this order: …", the value belongs to what came before. */
const ASIDE = /\b(?:for|on|with|of) (?:the|this|that|my|your|our)(?: [a-z]+){1,3}(?: is| was|:) *$/i;

export type Column = 'card' | 'us-ssn' | 'cn-id' | 'secret' | 'other' | 'unnamed';

const SECRET_COLUMN =
  /^(?:[a-z]+[ _-])?(?:pass(?:word|wd|code|phrase)|pwd|pin|secret|api[ _-]?key)$|^(?:access|api|auth)[ _-]?token$|^.{0,2}(?:密码|密钥|口令)$/i;
const OTHER_COLUMN = new RegExp(`(?:${OTHER_NAME})$|^(?:${BUSINESS})$`, 'i');
const LONGEST_COLUMN_NAME = 40;

/** What a table's header cell says of the cells below it. */
export function columnNamed(cell: string): Column | undefined {
  if (cell.length > LONGEST_COLUMN_NAME) return undefined;
  const name = splitCamelCase(cell).replaceAll('*', '');
  if (SECRET_COLUMN.test(name)) return 'secret';
  if (OTHER_COLUMN.test(name)) return 'other';
  return (['cn-id', 'us-ssn', 'card'] as const).find((kind) => CUES[kind].test(name.replace(OTHER_CARD, '')));
}

// In JSON, the fields on either side say nothing of this one.
const FIELD_BREAK = /,\s{0,40}"[^"]{0,40}(?:":|$)/g;

/** `cardNumber` reads as `card Number`. */
const splitCamelCase = (text: string): string => text.replace(/([a-z])([A-Z])/g, '$1 $2');

/** Whether the letters glued to a number, as in `card_4111…`, say that it is a sensitive value. */
export const namesValue = (glued: string): boolean =>
  !/\d/.test(glued) &&
  [CUES.card, CUES['us-ssn'], CUES['cn-id'], /^id$/i].some((cue) => cue.test(splitCamelCase(glued)));

export class Surroundings {
  readonly #before: string;
  readonly #after: string;
  readonly #column: Column | undefined;

  constructor(text: string, start: number, end: number, column?: Column) {
    this.#column = column === 'unnamed' ? undefined : column;
    let before = text.slice(Math.max(0, start - CUE_CHARS_BEFORE), start);
    // In a table, the lines above name other columns.
    if (column) before = before.slice(before.lastIndexOf('\n') + 1);
    const lastBreak = [...before.matchAll(FIELD_BREAK)].findLast(([found]) => found.endsWith(':'));
    this.#before = splitCamelCase(before.slice(lastBreak?.index ?? 0));
    this.#after = text.slice(end, end + CUE_CHARS_AFTER).split(/["\n]|\. /, 1)[0] ?? '';
  }

  suggests(kind: keyof typeof CUES): boolean {
    if (this.#column === kind) return true;
    // "SSN" has one meaning, so it counts from further away.
    const before = kind === 'us-ssn' ? this.#before : this.#before.slice(-NEAR);
    return CUES[kind].test(`${before}\n${this.#after}`.replace(OTHER_CARD, ''));
  }

  /** The number's own label, or its column's, names something else. */
  get namesSomethingElse(): boolean {
    return this.#column ? this.#column === 'other' : OTHER_LABEL.test(this.#before);
  }

  /** It follows a word such as "order", or is in a URL's path. That settles it only where nothing speaks against it. */
  get hintsAtSomethingElse(): boolean {
    return !this.#column && OTHER_TOPIC.test(this.#before) && !ASIDE.test(this.#before);
  }
}
