// The config of guardrails and of sensitive data.
import * as z from 'zod';
import { isRecord } from '../../base/json.ts';
import { type Action, ACTIONS, FORMATS, type Stage, TEST_KEYS, type Tests } from './guardrail.ts';
import type { PiiOptions } from '../../plugins/masking/detection/detect.ts';
import { PII_KINDS } from '../../plugins/masking/detection/span.ts';
import type { RunContext } from '../tool.ts';
import * as field from '../../base/config/fields.ts';

export type GuardrailSubject<Args = unknown> = {
  stage: Stage;
  /** The input, the answer, or a call's arguments as JSON. */
  text: string;
  /** For a call. */
  tool?: string;
  args: Args;
  run: RunContext;
};

/** Nothing or `true` passes, and `false` takes the guardrail's `action`. */
export type GuardrailReply =
  | void
  | boolean
  | { block: string }
  | { warn: string }
  | { ask: string }
  | { rewrite: unknown };

export type GuardrailCheck<Args = unknown> = {
  // A method, so that a tool's definition fits a list of tools with other arguments.
  /** Your own test. Nothing or `true` passes. */
  check(subject: GuardrailSubject<Args>): GuardrailReply | Promise<GuardrailReply>;
}['check'];

export type GuardrailRule<Args = unknown> = Tests & {
  /** For the audit and for errors. By default its place, such as `input[0]`. */
  name?: string;
  /** `'block'` by default. */
  action?: Action;
  /** Said in place of the reason: to the model for a call, and as `run.text` for a blocked input or answer. */
  message?: string;
  /** Under an agent's `calls`: the names or globs of the tools that it is for. */
  tools?: readonly string[];
  check?: GuardrailCheck<Args>;
  /** A policy in plain words, which a model applies. */
  judge?: string;
  /** The judge's model. By default the cheap tier, else the agent's own. */
  model?: string;
};

export type Guardrail<Args = unknown> = GuardrailRule<Args> | GuardrailCheck<Args>;

export type OffTopic = {
  /** A call whose similarity to every request is below this goes to a person. */
  threshold?: number;
  /** `'writes'` by default. */
  calls?: 'writes' | 'all';
};

export type Guardrails = {
  /** On the task's input, before the model reads it. */
  input?: Guardrail | readonly Guardrail[];
  /** On each call's arguments, before it runs. */
  calls?: Guardrail | readonly Guardrail[];
  /** On each answer, before it is shown. */
  output?: Guardrail | readonly Guardrail[];
  /** On by default where there is an `embedder`. */
  offTopic?: boolean | OffTopic;
};

type GuardToolKeys = {
  /** It brings outside text in, such as a web page or a mail. */
  untrusted?: boolean;
  /** It sends data out. Sensitive values become `***1234`, and after an `untrusted` tool it needs approval. */
  outgoing?: boolean;
  /** It gets values and text files masked as an `outgoing` tool does, and needs no approval for that. */
  masked?: boolean;
  /** The arguments in which placeholders are swapped back: a list, or a map to the only kinds that may be. */
  reveal?: readonly string[] | Readonly<Record<string, string | readonly string[]>>;
  /** Fields of the arguments and the result that are masked whatever they hold. */
  sensitive?: readonly string[];
  /** Fields of the result, each with the permission without which it is left out. */
  fieldPermissions?: Readonly<Record<string, string>>;
};

declare module '../tool.ts' {
  interface ToolDefinition<Args, Name> extends GuardToolKeys {
    /** Guardrails on each call's arguments. */
    rules?: readonly Guardrail<Args>[];
  }
  interface Tool extends GuardToolKeys {
    rules?: readonly GuardrailRule[];
    /** For Longrein's own tools, whose arguments stay with a model. */
    keepsPlaceholders?: true;
  }
}

const names = field.listOf(field.name);
const amount = field.number('a number', Number.isFinite);

const expression = field.readAs('a regular expression', (value) => {
  if (value instanceof RegExp) return value;
  try {
    return typeof value === 'string' && value !== '' ? new RegExp(value) : undefined;
  } catch {
    return undefined;
  }
});

/** YAML reads `404` as a number. */
const texts = field.listOf(
  field.readAs('text', (value) =>
    (typeof value === 'string' && value.trim() !== '') || Number.isSafeInteger(value) ? String(value) : undefined,
  ),
);

function findRuleFault(rule: GuardrailRule): string | undefined {
  const tests = TEST_KEYS.filter((key) => rule[key] !== undefined);
  const ways = [tests.length > 0, rule.check, rule.judge].filter(Boolean).length;
  if (ways === 0) return `Give it \`check\`, \`judge\` or some of: ${TEST_KEYS.join(', ')}.`;
  if (ways > 1) return 'Declared tests, `check` and `judge` each take a guardrail of their own.';
  if (rule.model && !rule.judge) return '`model` goes with `judge`.';
  if (rule.field && tests.length === 0) return '`field` goes with declared tests only.';
  if (rule.forbid?.length === 0) return 'List at least one word under `forbid`.';
  const canMend = tests.length > 0 && tests.every((key) => ['forbid', 'maxLength', 'maxItems'].includes(key));
  if (rule.action === 'rewrite' && !canMend)
    return 'Only `forbid`, `maxLength` and `maxItems` can rewrite. A function does so by returning { rewrite }.';
  return undefined;
}

const rule = z
  .strictObject({
    name: field.name.optional(),
    action: z.enum(ACTIONS).optional(),
    message: field.text.optional(),
    tools: names.optional(),
    field: field.name.optional(),
    recipients: names.optional(),
    hosts: names.optional(),
    allow: texts.optional(),
    forbid: texts.optional(),
    min: amount.optional(),
    max: amount.optional(),
    maxLength: field.count.optional(),
    maxItems: field.count.optional(),
    format: z.enum(FORMATS).optional(),
    pattern: expression.optional(),
    check: field.fn<GuardrailCheck>().optional(),
    judge: field.name.optional(),
    model: field.name.optional(),
  })
  .superRefine((given, context) => {
    const message = findRuleFault(given);
    if (message) context.addIssue({ code: 'custom', message });
  });

const bareCheck = field
  .fn<GuardrailCheck>()
  .transform((check): GuardrailRule => ({ check, ...(check.name && { name: check.name }) }));

const rules: z.ZodType<GuardrailRule[]> = field.listOf(
  field.oneOf([rule, bareCheck], (value) => (typeof value === 'function' ? bareCheck : rule)),
);

export const flagOr = <Settings extends z.ZodType>(settings: Settings) =>
  field.oneOf([settings, field.flag], (value) => (isRecord(value) ? settings : field.flag));

export const guardrailsSchema = z.strictObject({
  input: rules.optional(),
  calls: rules.optional(),
  output: rules.optional(),
  offTopic: flagOr(
    z.strictObject({
      threshold: field.number('a cosine from -1 to 1', (value) => Math.abs(value) <= 1).optional(),
      calls: z.enum(['writes', 'all']).optional(),
    }),
  ).optional(),
});

export type CheckedGuardrails = z.output<typeof guardrailsSchema>;

export type PiiConfig =
  | boolean
  | (PiiOptions & {
      /** Also masks e-mail addresses. Off by default. */
      email?: boolean;
      /** Also masks phone numbers. Off by default. */
      phone?: boolean;
    });

export const piiSchema = flagOr(
  z.strictObject({
    kinds: field.listOf(z.enum(PII_KINDS)).optional(),
    email: field.flag.optional(),
    phone: field.flag.optional(),
    patterns: z
      .record(z.string(), expression)
      .refine(
        (patterns) => Object.keys(patterns).every((kind) => /^[a-z][a-z\d-]{0,31}$/i.test(kind)),
        'Name each pattern with up to 32 letters, digits and hyphens, as in employee-id.',
      )
      .optional(),
    allow: texts.optional(),
  }),
);

const revealedKinds = z.record(z.string(), names);

/** A tool's keys that belong to the guards. They are copied onto the `Tool` as they are. */
export const guardToolKeys = {
  rules: rules.optional(),
  untrusted: field.flag.optional(),
  outgoing: field.flag.optional(),
  masked: field.flag.optional(),
  reveal: field.oneOf([names, revealedKinds], (value) => (isRecord(value) ? revealedKinds : names)).optional(),
  sensitive: names.optional(),
  fieldPermissions: z.record(z.string(), field.name).optional(),
};
