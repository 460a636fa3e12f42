import { globSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const source = (path: string): string => new URL(`src/${path}`, import.meta.url).pathname;

/** For `npm run test:fast`: the tests beside the source, less those that start a process. */
const fastTests = (): string[] =>
  globSync('src/**/*.test.ts', { cwd: import.meta.dirname }).filter(
    (file) => !/node:child_process|support\/cli\.ts/.test(readFileSync(new URL(file, import.meta.url), 'utf8')),
  );

export default defineConfig(({ mode }) => ({
  resolve: {
    alias: [
      { find: /^longrein$/, replacement: source('index.ts') },
      { find: /^longrein\/(\w+)$/, replacement: source('$1/index.ts') },
    ],
  },
  test: {
    ...(mode === 'fast'
      ? { include: fastTests(), env: { LONGREIN_TEST_FAST: '1' } }
      : { include: ['{src,test,examples}/**/*.test.ts'], globalSetup: ['test/support/global-setup.ts'] }),
    // Most of the time goes into waiting for leases and servers, so two cores serve three files at once.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    ...(mode !== 'fast' && { reporters: ['default', './test/support/name-skipped.ts'] }),
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 10 } },
    unstubEnvs: true,
    restoreMocks: true,
  },
}));
