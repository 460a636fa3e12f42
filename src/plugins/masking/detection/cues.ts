// What the words or the field around a number say that it is.

export const CUE_CHARS_BEFORE = 48;
export const CUE_CHARS_AFTER = 28;

const words = (latin: string, other: string): RegExp => new RegExp(`(?<![a-z])(?:${latin})(?![a-z])|${other}`, 'i');

const CUES = {
  card: words(
    '(?:credit|debit|bank|master)?cards?(?:no|num|number)?|ccn?|pan|visa|amex|maestro|unionpay|jcb|diners|(?:kredit)?karte|carte|tarjeta|cartão',
    '卡|银联|カード',
  ),
  'us-ssn': words('ssns?|ssid|ss(?=#)|itin|tin|social|tax ?(?:payer)?[ _]?id', '社会安全|社安'),
  'cn-id': words('id[ _]?(?:card|number|no)|identity|resident|sfz', '身份证|身份證|证件'),
  phone: words('(?:tele|cell|smart)?phone|tel|mobile|cell|fax|call|whatsapp|reach|contact', '电话|電話|手机|手機'),
};

/** The number's own label names something else. Only the nearest words count: "pay the order with …" is no label. */
const OTHER_LABEL =
  /(?:(?<![a-z])(?:tracking|order|invoice|shipment|parcel|waybill|imei|iccid|serial|timestamp|isbn|ean|gtin|sku|barcode)s?(?:[ _-]?(?:numbers?|no\.?|nr\.?|ids?|code|ref|reference))?(?: is| was)?|单号|订单号?|流水号)[是为]?[\s"':=#_[-]{0,8}$/i;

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

  constructor(text: string, start: number, end: number) {
    const before = text.slice(Math.max(0, start - CUE_CHARS_BEFORE), start);
    const lastBreak = [...before.matchAll(FIELD_BREAK)].findLast(([found]) => found.endsWith(':'));
    this.#before = splitCamelCase(before.slice(lastBreak?.index ?? 0));
    this.#after = text.slice(end, end + CUE_CHARS_AFTER).split(/["\n]|\. /, 1)[0] ?? '';
  }

  suggests(kind: keyof typeof CUES): boolean {
    return CUES[kind].test(this.#before) || CUES[kind].test(this.#after);
  }

  get namesSomethingElse(): boolean {
    return OTHER_LABEL.test(this.#before);
  }
}
