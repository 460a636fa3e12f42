// `run.sources`. It follows from the journal alone, so a model cannot cite what it was never given.
import { defineEvents } from '../../kernel/runtime/fold/plugin-events.ts';
import type { Source } from '../../kernel/runtime/run.ts';

/** The model has been given these, and cites each by its `mark` in square brackets. */
export type CitationEvent = { type: 'sources.given'; sources: (Source & { mark: string })[] };

export type CitationState = {
  /** By mark, for the whole session, since a later answer may rest on an earlier passage. */
  given: Map<string, Source>;
  /** By the run that was started last. */
  cited: Source[];
};

/** Models also write `[S1, S2]`, and in Chinese `【S1】`. */
const marksIn = (text: string): string[] =>
  (text.match(/[[【［][^[\]【】［］\n]{1,100}[\]】］]/g) ?? []).flatMap(
    (inside) => inside.match(/\b(?:[A-Z]\d+)+\b/g) ?? [],
  );

export const citationEvents = defineEvents<CitationEvent, CitationState>({
  name: 'citations',
  version: 2,
  initial: () => ({ given: new Map(), cited: [] }),
  runFields: ['cited'],
  reducers: {
    'sources.given'({ given }, { sources }) {
      for (const source of sources) given.set(source.mark, source);
    },
    'model.answered'(own, { text, sources = [] }) {
      const passages = own.given.size > 0 ? marksIn(text).flatMap((mark) => own.given.get(mark) ?? []) : [];
      if (passages.length + sources.length === 0) return;
      const all = [...own.cited, ...passages, ...sources];
      own.cited = [...new Map(all.map((source) => [JSON.stringify(source), source])).values()];
    },
    'run.started': (own) => void (own.cited = []),
  },
  view({ cited }, run) {
    run.sources = cited.map((source) => ({ ...source }));
  },
  details: { 'sources.given': ({ sources }) => sources.map(({ mark, title }) => `${mark} ${title}`).join(', ') },
});
