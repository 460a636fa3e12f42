import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, test } from 'vitest';

export const ROOT = join(import.meta.dirname, '../..');

export const IN_CI = process.env.CI === 'true';
const IS_FAST = process.env.LONGREIN_TEST_FAST === '1';

/** A suite that needs a service. Without it the suite is skipped by name, and fails in CI, which installs them all. */
export function describeWith(need: string, isThere: unknown, title: string, suite: () => void) {
  if (isThere && !IS_FAST) return describe(title, suite);
  return test.skipIf(IS_FAST || !IN_CI)(`${title} (needs ${need})`, () => {
    throw new Error(`${need} is missing, and CI must skip no service.`);
  });
}

/** A slow repeat of a suite that `npm test` runs in another setting. */
export const describeInCi = (title: string, suite: () => void) => describeWith('CI=true', IN_CI, title, suite);

const SHARED = join(ROOT, '../shared');

export const dataPath = (path: string) => join(SHARED, 'data', path);

/** The data sets are no part of a clone, so with no ../shared at all even CI skips the suite. */
export function describeWithData(path: string, title: string, suite: () => void) {
  const need = `../shared/data/${path}`;
  if (!existsSync(SHARED)) return test.skip(`${title} (needs ${need})`);
  return describeWith(need, existsSync(dataPath(path)), title, suite);
}

export function readJsonLines(path: string) {
  const bytes = readFileSync(dataPath(path));
  const text = (path.endsWith('.gz') ? gunzipSync(bytes) : bytes).toString();
  return text.split('\n').flatMap((line) => (line ? [JSON.parse(line)] : []));
}
