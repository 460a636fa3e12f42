import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const source = (path: string): string => new URL(`src/${path}`, import.meta.url).pathname;

export default defineConfig({
  resolve: {
    alias: [
      { find: /^longrein$/, replacement: source('index.ts') },
      { find: /^longrein\/(\w+)$/, replacement: source('$1/index.ts') },
    ],
  },
  test: {
    include: ['{src,test,examples}/**/*.test.ts'],
    globalSetup: ['test/support/global-setup.ts'],
    // Most of the time goes into waiting for leases and servers, so two cores serve three files at once.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 10 } },
    unstubEnvs: true,
    restoreMocks: true,
  },
});
