// How a model's window is shared out. Every share shrinks with a small window.

export type Budget = {
  window: number;
  /** A request above this leaves too little for the answer. */
  most: number;
  /** A request above this is compacted. */
  threshold: number;
};

const ANSWER_RESERVE = 2048;
const LARGEST_RESULT = 8000;
// A preview, the reader's definition and one call of it take about as much room as a result of this size.
const WORTH_SETTING_ASIDE = 1000;

export const DEFAULT_COMPACT_AT = 0.7;

/** Kept free for the answer, unless the agent says how long that may be. */
export const usualReserve = (window: number): number => Math.min(ANSWER_RESERVE, Math.floor(window / 4));

export function budgetOf(window: number, compactAt: number, maxOutputTokens: number | undefined): Budget {
  const most = window - Math.min(maxOutputTokens ?? usualReserve(window), window / 2);
  return { window, most, threshold: Math.min(window * compactAt, most) };
}

/** A result or an attachment with more tokens than this is set aside. */
export function largestInline(window: number): number {
  const share = Math.max(window / 10, Math.min(WORTH_SETTING_ASIDE, window / 4));
  return Math.min(LARGEST_RESULT, Math.floor(share));
}

export const roomForPins = (window: number): number => Math.min(LARGEST_RESULT, Math.floor(window / 10));
