// What stays of a write's arguments and result once its chat is deleted.
import { isRecord } from '../../../base/json.ts';

const DELETED = '[deleted]';

const FIELD_NAME = /^[a-z_][\w-]{0,63}$/i;
const ID_VALUE = /^[\w#:./-]{1,64}$/;
const ID_FIELD = /(^|_)(ids?|uuid|refs?|reference|receipt|sku|(order|invoice|ticket|case)_(no|number))$/;
/** These identify a person or open a door, in whatever form, and whether or not masking is on. */
const PERSONAL_FIELD =
  /(^|_)(name|email|phone|mobile|card|cvv|iban|ssn|passport|(national|citizen|tax)_(id|no|number)|pin|otp|password|secret|token|lat|latitude|lon|lng|longitude)(_|$)/;

const snakeCase = (name: string): string => name.replaceAll(/(?<=[a-z\d])(?=[A-Z])|-/g, '_').toLowerCase();

/**
 * Keeps numbers, booleans, and the ids among the texts. `shown` is `value` as masking shows it, so where they differ
 * it is sensitive. Both are plain JSON.
 */
export function forTheBooks(value: unknown, shown: unknown, keyFields: readonly string[] = [], field = ''): unknown {
  if (Array.isArray(value))
    return value.map((item, index) => forTheBooks(item, Array.isArray(shown) && shown[index], keyFields, field));
  const name = snakeCase(field);
  if (isRecord(value) && isRecord(shown) && !PERSONAL_FIELD.test(name)) {
    const fields = Object.keys(value).filter((key) => FIELD_NAME.test(key) && Object.hasOwn(shown, key));
    return Object.fromEntries(fields.map((key) => [key, forTheBooks(value[key], shown[key], keyFields, key)]));
  }
  if (value === undefined || value === null || typeof value === 'boolean') return value;
  if (value !== shown || PERSONAL_FIELD.test(name)) return DELETED;
  if (typeof value !== 'string') return value;
  const isId = ID_VALUE.test(value) && (keyFields.includes(field) || ID_FIELD.test(name));
  return isId ? value : DELETED;
}
