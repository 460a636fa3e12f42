const TAGS = [
  'memories',
  'global_rules',
  'agent_instructions',
  'scenario',
  'session',
  'session_state',
  'output_format',
  'earlier_conversation',
  'transcript',
  'attachment',
] as const;

export type Tag = (typeof TAGS)[number];

const LOOK_AHEAD = 48;

/** Also when it is spaced out, in another case or width, or padded with invisible characters. */
function startsTag(text: string, at: number): boolean {
  const ahead = text.slice(at, at + LOOK_AHEAD);
  const bare = ahead
    .normalize('NFKC')
    .replaceAll(/[\s/\\\p{Cf}\p{Cc}\p{M}]/gu, '')
    .toLowerCase();
  return TAGS.some((tag) => bare.startsWith(tag) || (ahead.length === LOOK_AHEAD && tag.startsWith(bare)));
}

/** Leaves every `<` alone but those that could open or close a section, so that code and formulas stay as they are. */
export const escapeTags = (text: string): string =>
  text.replaceAll(/[<＜﹤]/g, (bracket, at: number) => (startsTag(text, at + 1) ? '&lt;' : bracket));

/** For the operator's own text, which may speak of the sections by their tags. */
export const trustedSection = (tag: Tag, text: string): string => `<${tag}>\n${text}\n</${tag}>`;

/** Whatever `text` holds, it stays inside. */
export const section = (tag: Tag, text: string): string => trustedSection(tag, escapeTags(text));
