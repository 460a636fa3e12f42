import type { Run } from '../../kernel/plugin/public.ts';

/** A thread holds only text, in which a mark such as [S1] would lead nowhere. */
export function withSources(text: string, sources: Run['sources'] = []): string {
  const words = new Set(text.split(/\W+/));
  const lines = sources
    .filter(({ mark }) => mark && words.has(mark))
    .map(({ mark, title, file, page }) => {
      const parts = new Set([title, file, page && `p. ${page}`].filter(Boolean));
      return `[${mark}] ${[...parts].join(', ')}`;
    });
  return lines.length > 0 ? `${text}\n\n${lines.join('\n')}` : text;
}
