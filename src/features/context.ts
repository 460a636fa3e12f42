import type { Artifacts } from '../artifacts/artifact.ts';
import { Shelf } from './context/shelf.ts';
import { defineFeature } from './feature.ts';

declare module '../tools/tool.ts' {
  interface CallContext {
    readonly artifacts: Artifacts;
  }
}

export const context = defineFeature({
  configure: () => (host) => {
    const shelf = new Shelf(host);
    return {
      layer: {
        callFields: (scope) => ({ artifacts: shelf.forCalls(scope) }),
        forgetSession: (session) => shelf.store.forgetSession(session),
      },
    };
  },
});
