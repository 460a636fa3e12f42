import { type Verification, verifyChains } from '../journal/verify.ts';
import { defineFeature } from './feature.ts';

declare module '../api/harness.ts' {
  interface Harness<A, W> {
    readonly audit: { verify(): Promise<Verification> };
  }
}

export const audit = defineFeature({
  configure: () => (host) => ({
    api: () => ({ audit: { verify: () => host.runtime.operate(() => verifyChains(host.runtime.services.journal)) } }),
  }),
});
