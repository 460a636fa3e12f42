export type Attributes = Record<string, string | number | boolean | string[] | undefined>;

/** A span that has ended. None is held open, so a crash leaves nothing half made. */
export type Span = {
  name: string;
  traceId: string;
  /** Random when absent. */
  id?: string;
  parentId: string | undefined;
  startMs: number;
  endMs: number;
  /** It calls another service. */
  isClient?: boolean;
  attributes: Attributes;
  error?: { code: string; message?: string };
};

export interface SpanSink {
  /** The same answer in every process. `parentIsSampled` is absent for a run that came with no `traceparent`. */
  samples(traceId: string, parentIsSampled: boolean | undefined): boolean;
  write(span: Span): void;
}
