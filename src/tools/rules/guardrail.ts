export type Stage = 'input' | 'call' | 'output';

export const ACTIONS = ['block', 'rewrite', 'warn', 'ask'] as const;
export type Action = (typeof ACTIONS)[number];

export const FORMATS = ['json', 'email', 'url', 'uuid', 'date'] as const;

/** The declarative tests of a guardrail. What it looks at must pass all that are given. */
export type Tests = {
  /**
   * A dotted path into the arguments or the JSON. Lists are entered by themselves, and `*` is any key. An absent field
   * fails `min` and `max`, and passes the other tests.
   */
  field?: string;
  /** The e-mail addresses that are allowed, such as `*@example.com`. */
  recipients?: readonly string[];
  /** The hosts that a URL may have, such as `*.example.com`. */
  hosts?: readonly string[];
  /** The values that are allowed, with `*` as a wildcard. */
  allow?: readonly string[];
  /**
   * Words or phrases, in any case. Latin, Greek and Cyrillic ones count only as whole words. Misspellings and
   * look-alike letters are not found.
   */
  forbid?: readonly string[];
  /** The least number that passes. */
  min?: number;
  /** The greatest number that passes. */
  max?: number;
  /** In characters. */
  maxLength?: number;
  /** The most items that a list may have. */
  maxItems?: number;
  /** What the value must be. */
  format?: (typeof FORMATS)[number];
  /** An expression that must match. */
  pattern?: RegExp | string;
};

export const TEST_KEYS = [
  'recipients',
  'hosts',
  'allow',
  'forbid',
  'min',
  'max',
  'maxLength',
  'maxItems',
  'format',
  'pattern',
] as const satisfies (keyof Tests)[];

/** The journal's record of a verdict. Masking writes one too, when it refuses a placeholder. */
export type GuardrailJudged = {
  type: 'guardrail.judged';
  stage: Stage;
  guardrail: string;
  verdict: Action | 'pass';
  reason?: string;
  callId?: string;
  tool?: string;
  /** The similarity, for `off-topic`. */
  score?: number;
};
