export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

export const mean = (values: readonly number[]): number | undefined =>
  values.length > 0 ? sum(values) / values.length : undefined;

/** By nearest rank. */
export const quantile = (values: readonly number[], share: number): number =>
  values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(share * values.length) - 1)] ?? 0;

/** Wilson's 95% interval for a rate that was seen over `count` independent cases. */
export function interval(rate: number, count: number): [number, number] {
  const weight = 1.96 ** 2 / count;
  const middle = rate + weight / 2;
  const spread = Math.sqrt(weight * rate * (1 - rate) + weight ** 2 / 4);
  return [Math.max(0, (middle - spread) / (1 + weight)), Math.min(1, (middle + spread) / (1 + weight))];
}

/** The chance that `k` of these trials, drawn without replacement, all pass. */
export function allPass(passed: number, trials: number, k: number): number {
  let chance = 1;
  for (let drawn = 0; drawn < k; drawn++) chance *= Math.max(0, passed - drawn) / (trials - drawn);
  return chance;
}

export type Count = { bad: number; of: number };

const WORSE_BY = [1.5, 2, 3, 5, 10];

/**
 * How much better "the canary goes wrong more often" explains the counts than "both are alike". Were they alike, each
 * bad case would fall to the canary by its share. A likelihood ratio, unlike a p-value, may be looked at again and
 * again: between equal arms, the chance that it ever reaches N is about 1/N at most.
 */
export function evidenceOfWorse(canary: Count, stable: Count): number {
  if (canary.of === 0 || stable.of === 0) return 1;
  const share = canary.of / (canary.of + stable.of);
  const ratios = WORSE_BY.map((times) =>
    Math.exp(canary.bad * Math.log(times) - (canary.bad + stable.bad) * Math.log(1 - share + share * times)),
  );
  return sum(ratios) / ratios.length;
}
