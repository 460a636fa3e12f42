export interface Embedder {
  /** Names the model. Vectors of different embedders must never be compared. */
  readonly id: string;
  /** One vector of length 1 for each text, so that a dot product is the cosine. */
  embed(texts: readonly string[], signal?: AbortSignal): Promise<Float32Array[]>;
  close?(): Promise<void>;
}
