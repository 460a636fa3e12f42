// Many services say only in their headers that an answer is one page of several.
import { isRecord } from '../../../base/json.ts';
import { blank } from './secrets.ts';

const PAGING =
  /^(content-range|(x-)?([a-z]+-)?(total(-?(count|pages|items|records|results))?|(next|prev)(-(page|cursor|offset|token|range|page-token))?|continuation(-?token)?|has-more|pagination(-.+)?))$/;
const LINKS_TO_PAGE = /rel="?[^",;]*\b(next|prev|previous)\b/i;

export function withPaging(value: unknown, headers: Headers, secrets: readonly string[]): unknown {
  const found = [...headers].filter(([name, text]) => (name === 'link' ? LINKS_TO_PAGE.test(text) : PAGING.test(name)));
  if (found.length === 0) return value;
  const paging = Object.fromEntries(found.map(([name, text]) => [name, blank(text, secrets)]));
  // First, so that it is still seen when a long result is shortened.
  return isRecord(value) && !('paging' in value) ? { paging, ...value } : { paging, body: value };
}
