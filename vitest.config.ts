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
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 10 } },
    unstubEnvs: true,
    restoreMocks: true,
  },
});
