// A marked value that is too short to look for in a text is still known in its own field.
import { isRecord, isVerbatimNumber, parseVerbatim } from '../../base/json.ts';
import { MARKED, shortForm } from './detection/placeholders.ts';
import type { Vault } from './vault.ts';

function hide(data: unknown, byField: Vault['byField'], marked?: ReadonlySet<string>): unknown {
  if (Array.isArray(data)) {
    const items = data.map((item: unknown) => hide(item, byField, marked));
    return items.every((item, at) => item === data[at]) ? data : items;
  }
  if (isRecord(data) && !isVerbatimNumber(data)) {
    const entries = Object.entries(data).map(([key, item]) => [key, hide(item, byField, byField.get(key))] as const);
    return entries.every(([key, item]) => item === data[key]) ? data : Object.fromEntries(entries);
  }
  const text = isVerbatimNumber(data) ? data.rawJSON : String(data);
  if (marked?.has(text)) return shortForm(MARKED, text);
  // Calls' arguments and results are kept as JSON text.
  const parsed = typeof data === 'string' && /^\s*[[{]/.test(data) ? parseVerbatim(data) : undefined;
  const hidden = parsed && hide(parsed, byField);
  return hidden === parsed ? data : JSON.stringify(hidden);
}

/** What holds no such value is returned as it is. */
export const hideByField = <T>(data: T, vault: Vault | undefined): T =>
  vault?.byField.size ? (hide(data, vault.byField) as T) : data;
