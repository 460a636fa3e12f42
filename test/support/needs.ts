import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, test } from 'vitest';

export const ROOT = join(import.meta.dirname, '../..');

/** A suite that needs something from outside. Without it the suite is skipped by name, and fails in CI. */
export function describeWith(need: string, isThere: unknown, title: string, suite: () => void) {
  if (isThere) return describe(title, suite);
  return test.skipIf(process.env.CI !== 'true')(`${title} (needs ${need})`, () => {
    throw new Error(`${need} is missing, and CI must skip nothing.`);
  });
}

export const dataPath = (path: string) => join(ROOT, '../shared/data', path);

export const describeWithData = (path: string, title: string, suite: () => void) =>
  describeWith(`../shared/data/${path}`, existsSync(dataPath(path)), title, suite);

export function readJsonLines(path: string) {
  const bytes = readFileSync(dataPath(path));
  const text = (path.endsWith('.gz') ? gunzipSync(bytes) : bytes).toString();
  return text.split('\n').flatMap((line) => (line ? [JSON.parse(line)] : []));
}
