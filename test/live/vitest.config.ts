import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/live/*.live.ts'],
    // It names each model that was skipped.
    reporters: ['verbose'],
    // A local model on a busy processor reads a few tokens a second.
    testTimeout: 15 * 60_000,
  },
});
