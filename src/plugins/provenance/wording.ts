import type { Argument } from './identifiers.ts';

/** Of one call's values. It bounds the time that a call can cost. */
export const MOST_TRACED = 200;
const MOST_LISTED = 12;
const LONGEST_SHOWN = 200;

/** The value is quoted, so that it cannot pass for our own words. */
export function quote({ field, value, role }: Argument): string {
  const name = /^[\p{L}\p{N}_.-]{1,80}$/u.test(field) ? field : JSON.stringify(field.slice(0, 80));
  if (role === 'text' || value.length > LONGEST_SHOWN) return `the text in ${name}`;
  return `${role === 'link' ? `the link in ${name}` : name} ${JSON.stringify(value)}`;
}

export function listed(items: readonly string[], separator = ', '): string {
  const rest = items.length - MOST_LISTED;
  return [...items.slice(0, MOST_LISTED), ...(rest > 0 ? [`and ${rest} more`] : [])].join(separator);
}
