// What stands in for the messages that compaction took away. Code carries all of it over but the summaries' text.
import type { Artifact } from '../../../base/artifact.ts';
import type { Message } from '../../../base/messages/message.ts';
import { clipToTokens, estimateTokens } from '../../../base/messages/tokens.ts';
import { section } from '../../../base/sections.ts';
import { labelOf } from '../excerpts.ts';

/** `source` is the id of the artifact that holds what it was made from, unless that holds something forgotten. */
export type Summary = { text: string; firstTurn: number; lastTurn: number; source?: string };

export type Write = { tool: string; line: string };

export type Digest = {
  /** How many turns have left the history. */
  turns: number;
  /** The oldest summaries, reduced. */
  conclusions?: Summary;
  summaries: Summary[];
  /** The latest calls with an effect, and for each tool how many came before them. */
  writes: Write[];
  earlierWrites: [tool: string, count: number][];
};

export const NO_DIGEST: Digest = { turns: 0, summaries: [], writes: [], earlierWrites: [] };

const WRITE_TOKENS = { arguments: 60, result: 25 };

// How Longrein words the failure of a delegation, and of a call whose outcome is unknown.
const MAY_HAVE_HAPPENED = /\bmay (or may not )?have (been done|taken effect|run)\b/;

/** The calls with an effect that have not surely failed. `mask` sees each text before it is clipped. */
export function findWrites(
  messages: readonly Message[],
  hasEffect: (tool: string) => boolean,
  mask: (text: string) => string,
): Write[] {
  return messages.flatMap((message, at) =>
    (message.role === 'assistant' ? (message.calls ?? []) : []).flatMap((call, index) => {
      const result = messages[at + 1 + index];
      if (result?.role !== 'tool' || !hasEffect(call.name)) return [];
      if (result.isError && !MAY_HAVE_HAPPENED.test(result.content)) return [];
      const outcome = result.isError ? 'No result, but it may have taken effect.' : mask(result.content);
      const args = clipToTokens(mask(call.arguments), WRITE_TOKENS.arguments);
      const line = `${call.name}(${args}) → ${clipToTokens(outcome, WRITE_TOKENS.result)}`;
      return [{ tool: call.name, line: line.replaceAll(/\s*\n\s*/g, ' ') }];
    }),
  );
}

/** The last items whose lines fit. */
function lastFitting<Item>(items: readonly Item[], lineOf: (item: Item) => string, tokens: number): Item[] {
  let left = tokens;
  return items.slice(items.findLastIndex((item) => (left -= estimateTokens(lineOf(item)) + 2) < 0) + 1);
}

export function addWrites(digest: Digest, more: Write[], tokens: number): Pick<Digest, 'writes' | 'earlierWrites'> {
  const all = [...digest.writes, ...more];
  const writes = lastFitting(all, (write) => write.line, tokens);
  const counts = new Map(digest.earlierWrites);
  for (const { tool } of all.slice(0, all.length - writes.length)) counts.set(tool, (counts.get(tool) ?? 0) + 1);
  return { writes, earlierWrites: [...counts] };
}

export const showSummary = (title: string, { text, firstTurn, lastTurn, source }: Summary): string =>
  `${title} of turns ${firstTurn} to ${lastTurn}${source ? ` (source: artifact ${source})` : ''}:\n${text}`;

const list = (title: string, lines: readonly string[]): string[] =>
  lines.length > 0 ? [`${title}:\n${lines.map((line) => `- ${line}`).join('\n')}`] : [];

export function showDigest(
  { conclusions, summaries, writes, earlierWrites }: Digest,
  standing: { waits: readonly string[]; files: readonly Artifact[]; fileTokens: number },
): string {
  const counted = earlierWrites.map(([tool, count]) => `${count} earlier call(s) of ${tool}: see the sources`);
  const parts = [
    'A record of the conversation so far, which has been shortened. It is not a new request.',
    ...(conclusions ? [showSummary('Conclusions', conclusions)] : []),
    ...summaries.map((summary) => showSummary('Summary', summary)),
    ...list('Calls with effects that were already made; do not repeat them', [
      ...counted,
      ...writes.map((write) => write.line),
    ]),
    ...list('Still open', standing.waits),
    ...list('Artifacts', lastFitting(standing.files.map(labelOf), String, standing.fileTokens)),
  ];
  return section('earlier_conversation', parts.join('\n\n'));
}
