// What stays of a write's arguments and result once its chat is deleted.
import { isRecord, toText } from '../../../base/json.ts';

const DELETED = '[deleted]';

const SHORTEST_SENSITIVE = 9;
const FIELD_NAME = /^[a-z_][\w-]{0,63}$/i;
const ID_VALUE = /^[\w#:./-]{1,64}$/;
const ID_FIELD = /(^|_)(ids?|uuid|refs?|reference|receipt|sku|(order|invoice|ticket|case)_(no|number))$/;
/** These identify a person or open a door, in whatever form, and whether or not masking is on. */
const PERSONAL_FIELD =
  /(^|_)(name|email|phone|mobile|card|cvv|iban|ssn|passport|(national|citizen|tax)_(id|no|number)|pin|otp|password|secret|token|lat|latitude|lon|lng|longitude)(_|$)/;

const snakeCase = (name: string): string => name.replaceAll(/(?<=[a-z\d])(?=[A-Z])|-/g, '_').toLowerCase();

/** Keeps numbers, booleans, and the ids among the texts. `whole` is plain JSON, and `show` masks what is sensitive. */
export function forTheBooks(whole: unknown, show: (value: unknown) => unknown, keyFields: readonly string[]): unknown {
  function keep(value: unknown, shown: unknown, field: string): unknown {
    if (Array.isArray(value))
      return value.map((item, index) => keep(item, Array.isArray(shown) && shown[index], field));
    const name = snakeCase(field);
    if (isRecord(value) && isRecord(shown) && !PERSONAL_FIELD.test(name)) {
      const fields = Object.keys(value).filter((key) => FIELD_NAME.test(key) && Object.hasOwn(shown, key));
      return Object.fromEntries(fields.map((key) => [key, keep(value[key], shown[key], key)]));
    }
    if (value === undefined || value === null || typeof value === 'boolean') return value;
    if (value !== shown || PERSONAL_FIELD.test(name)) return DELETED;
    const isKept =
      typeof value !== 'string' || (ID_VALUE.test(value) && (keyFields.includes(field) || ID_FIELD.test(name)));
    // Masking believes a field that calls a card an order. What outlives a deletion must be harmless without its name.
    const alone = toText(value);
    return isKept && (alone.length < SHORTEST_SENSITIVE || show(alone) === alone) ? value : DELETED;
  }
  return keep(whole, show(whole), '');
}
