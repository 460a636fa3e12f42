import { type Configured, definePlugin, type NoKeys } from '../../kernel/plugin/plugin.ts';
import { piiSchema } from './config.ts';
import { DEFAULT_KINDS, type PiiKind } from './detection/span.ts';
import { maskingEvents } from './events.ts';
import { Masker } from './masker.ts';
import { MaskingMiddleware } from './middleware.ts';
import { maskedApi } from './views.ts';

/** Both are absent when `pii` is off. */
export type Masking = { masker?: Masker; noteResult?: MaskingMiddleware['noteResult'] };

const UNMASKED = { mask: (text: string) => text };

export const maskingPlugin = definePlugin({
  name: 'masking',
  config: {
    /** Sensitive values are masked unless this is `false`. */
    pii: piiSchema.optional(),
  },
  events: maskingEvents,
  configure({ config: { pii = true } }): Configured<NoKeys, NoKeys, Masking> {
    if (!pii) return { provides: {}, start: () => ({ middleware: { callFields: () => UNMASKED } }) };
    const { kinds = DEFAULT_KINDS, email, phone, ...options } = pii === true ? {} : pii;
    const chosen = new Set<PiiKind>(kinds);
    for (const [kind, isWanted] of [
      ['email', email],
      ['phone', phone],
    ] as const) {
      if (isWanted) chosen.add(kind);
      else if (isWanted === false) chosen.delete(kind);
    }
    const masker = new Masker({ ...options, kinds: [...chosen] });
    const middleware = new MaskingMiddleware(masker);
    return {
      provides: { masker, noteResult: middleware.noteResult.bind(middleware) },
      start: (host) => ({
        middleware,
        log: (entry) => middleware.maskEntry(entry),
        wrapApi: (viewer, base) => maskedApi(host, masker, (runId) => middleware.stateOf(runId), viewer, base),
      }),
    };
  },
});
