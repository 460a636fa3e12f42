/** W3C Trace Context, as a `traceparent` holds it. */
export type TraceParent = { traceId: string; spanId: string; sampled: boolean };

const FORM = /^(?!ff)([\da-f]{2})-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})(-|$)/;

/** The standard has a receiver start a new trace when the value is malformed, so that is no error. */
export function parseTraceparent(text: string | undefined): TraceParent | undefined {
  const [, version, traceId, spanId, flags = '', more] = FORM.exec(text?.trim() ?? '') ?? [];
  if (!traceId || !spanId || (version === '00' && more)) return undefined;
  return { traceId, spanId, sampled: (Number.parseInt(flags, 16) & 1) === 1 };
}

export const formatTraceparent = ({ traceId, spanId, sampled }: TraceParent): string =>
  `00-${traceId}-${spanId}-0${Number(sampled)}`;
