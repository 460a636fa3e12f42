import { type PiiConfig, piiSchema } from '../../tools/rules/config.ts';
import { DEFAULT_KINDS, type PiiKind } from './detection/span.ts';
import { defineFeature } from '../../kernel/plugin/plugin.ts';
import { MaskingMiddleware } from './middleware.ts';
import { Masker } from './masker.ts';
import { maskedApi } from './views.ts';

declare module '../../app/config/config.ts' {
  interface Config<A, W> {
    /** Sensitive values are masked unless this is `false`. */
    pii?: PiiConfig;
  }
}

declare module '../../kernel/deployment.ts' {
  interface Deployment {
    /** Both are absent when `pii` is off. */
    masker?: Masker;
    masking?: MaskingMiddleware;
  }
}

declare module '../../kernel/runtime/run.ts' {
  interface Run<Output> {
    /** The run's session holds sensitive values. */
    sensitive?: true;
  }
}

declare module '../../tools/tool.ts' {
  interface CallContext {
    /** The text as a model will see it. Call it before you cut a text, or half a value may go unrecognised. */
    mask(text: string): string;
  }
}

const UNMASKED = { mask: (text: string) => text };

export const masking = defineFeature({
  configKeys: { pii: piiSchema.optional() },
  configure({ config: { pii = true }, deployment }) {
    if (!pii) return () => ({ layer: { callFields: () => UNMASKED } });
    const { kinds = DEFAULT_KINDS, email, phone, ...options } = pii === true ? {} : pii;
    const chosen = new Set<PiiKind>(kinds);
    for (const [kind, isWanted] of [
      ['email', email],
      ['phone', phone],
    ] as const) {
      if (isWanted) chosen.add(kind);
      else if (isWanted === false) chosen.delete(kind);
    }
    const masker = (deployment.masker = new Masker({ ...options, kinds: [...chosen] }));
    const layer = (deployment.masking = new MaskingMiddleware(masker));
    return (host) => ({
      layer,
      log: (entry) => layer.maskEntry(entry),
      api: (viewer, base) => maskedApi(host, masker, (runId) => layer.stateOf(runId), viewer, base),
    });
  },
});
