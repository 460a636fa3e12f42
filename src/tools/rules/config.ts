// The config of guardrail rules, and of a tool's keys that say how it is guarded.
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { isRecord } from '../../base/json.ts';
import { ACTIONS, FORMATS, TEST_KEYS } from './guardrail.ts';
import type { Guardrail, GuardrailCheck, GuardrailRule } from './types.ts';

const names = field.listOf(field.name);
const amount = field.number('a number', Number.isFinite);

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
    allow: field.texts.optional(),
    forbid: field.texts.optional(),
    min: amount.optional(),
    max: amount.optional(),
    maxLength: field.count.optional(),
    maxItems: field.count.optional(),
    format: z.enum(FORMATS).optional(),
    pattern: field.expression.optional(),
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

export const rules = field.listOf(
  field.oneOf([rule, bareCheck], (value) => (typeof value === 'function' ? bareCheck : rule)),
) as z.ZodType<GuardrailRule[], Guardrail | readonly Guardrail[]>;

const revealedKinds = z.record(z.string(), names);

export const untrusted = field.oneOf([field.flag, names], (value) => (typeof value === 'boolean' ? field.flag : names));

/** A tool's keys that belong to the guards. They are copied onto the `Tool` as they are. */
export const guardToolKeys = {
  rules: rules.optional(),
  shown: field.flag.optional(),
  tenant: field.name.optional(),
  untrusted: untrusted.optional(),
  outgoing: field.flag.optional(),
  fixedRecipient: field.flag.optional(),
  masked: field.flag.optional(),
  reveal: field.oneOf([names, revealedKinds], (value) => (isRecord(value) ? revealedKinds : names)).optional(),
  sensitive: names.optional(),
  fieldPermissions: z.record(z.string(), field.name).optional(),
};
