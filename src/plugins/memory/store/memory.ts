/** `knowledge` and `lesson` are shared within a tenant. The others are one user's. */
export type Tier = 'session' | 'profile' | 'event' | 'knowledge' | 'lesson';

export type Relation = { from: string; type: string; to: string };

export type MemorySource = {
  /** `operator` is trusted code or the command line, and `user` a signed-in caller of the API. */
  by: 'operator' | 'user' | 'conversation' | 'agent' | 'extraction' | 'file';
  session?: string;
  runId?: string;
  file?: string;
  /** Where in the file: the headings above it, and its page. */
  title?: string;
  page?: number;
  /** The tool through which outside text had reached the session. */
  untrusted?: string;
};

/** One version of a memory. Times are ISO 8601. */
export type Memory = {
  id: string;
  version: number;
  tier: Tier;
  text: string;
  /** A later memory of the same field supersedes this one. */
  field?: string;
  verified?: true;
  /** The only session in which it is recalled. */
  session?: string;
  /** The only agent to which it is recalled. */
  agent?: string;
  /** A reader needs one of them. */
  roles?: string[];
  /** They hold from `at` to `until`, or else at `at` only. */
  relations?: Relation[];
  /** When it happened or became true. */
  at: string;
  until?: string;
  recordedAt: string;
  expiresAt?: string;
  source: MemorySource;
};

export type StoredMemory = Memory & {
  /** The values of the placeholders in it, so that they stay masked in whichever session recalls it. */
  masked?: { placeholder: string; kind: string; value: string; typed?: true }[];
  /** The stored session with which it is deleted. */
  origin?: string;
};

export type Draft = Omit<StoredMemory, 'id' | 'version' | 'recordedAt' | 'expiresAt' | 'at'> & {
  id?: string;
  at?: string;
  lifetimeMs?: number;
};

export const isShared = (tier: Tier): boolean => tier === 'knowledge' || tier === 'lesson';

export const wordingOf = ({ field, text }: Memory): string => (field ? `${field}: ${text}` : text);

export type Neo4jSettings = { url: string; user?: string; password?: string; database?: string; timeoutMs: number };
