// The keys that a tool's `approval` and a workflow's question share.
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import type { ApprovalPolicy } from '../approval.ts';

export const approvalPolicy = {
  by: field.name.optional(),
  self: field.flag.optional(),
  confirm: field.flag.optional(),
  count: field.number('a whole number from 1', (value) => Number.isInteger(value) && value >= 1).optional(),
  remind: field.timeoutMs.refine((ms) => ms >= 1000, 'It must be at least a second.').optional(),
  escalate: z.strictObject({ after: field.timeoutMs, by: field.name }).optional(),
};

type Written = Pick<z.output<z.ZodObject<typeof approvalPolicy>>, 'remind' | 'escalate'>;

export const policyOf = <Given extends Written>({ remind, escalate, ...rest }: Given) => ({
  ...rest,
  remindMs: remind,
  escalate: (escalate && { afterMs: escalate.after, by: escalate.by }) satisfies ApprovalPolicy['escalate'],
});
