// What an eval's case is, and how one is made from a run.
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import type { User } from '../../base/identity.ts';
import { isRecord, jsonOrText } from '../../base/json.ts';
import { type Run, RUN_STATUSES } from '../../kernel/runtime/run.ts';
import { type TaskAttachment, taskKeys } from '../context/config.ts';
import type { EvalsHost } from './host.ts';
import { masked, type Recording } from './recording.ts';

/** A call that the model asked for. `ran` is false if a check or an approval held it back. */
export type MadeCall = { tool: string; args: unknown; ran: boolean };

/** Passes with `true` or nothing. Text says what is wrong. */
export type CheckFunction = (seen: {
  run: Run;
  calls: MadeCall[];
}) => boolean | string | void | Promise<boolean | string | void>;

const DECISIONS = ['approve', 'deny', 'withdraw', 'retry', 'resolve'] as const;

type OneOrMore<T> = T | readonly T[];

/** Text is a message. A decision is on the oldest open wait, and by default the operator's. */
export type EvalTurn =
  | string
  | ((
      | { input: unknown; attachments?: readonly TaskAttachment[] }
      | { decide: (typeof DECISIONS)[number]; user?: User; args?: unknown; result?: unknown; note?: string }
    ) & { expect?: Omit<NonNullable<EvalCase['expect']>, 'judge'> });

export type EvalCase = {
  name?: string;
  /** The run that it was made from. Its saved results are erased with that run. */
  from?: string;
  /** For people. */
  notes?: string;
  agent?: string;
  workflow?: string;
  user?: User;
  /** The conversation so far, as OpenAI or AI SDK messages. */
  messages?: readonly unknown[];
  /** The first message. It may be left out if `turns` starts with one. */
  input?: unknown;
  attachments?: readonly TaskAttachment[];
  /**
   * Further messages, and decisions on what the conversation waits for. `decide` is `approve`, `deny`, `withdraw`,
   * `retry` or `resolve`, with any `args`, `result` and `note`. The operator decides unless the turn names a `user`,
   * and the case's own user confirms and withdraws.
   */
  turns?: readonly EvalTurn[];
  /** By tool, what it returns in this case. */
  results?: Record<string, unknown>;
  expect?: {
    /** `completed` by default. */
    status?: Run['status'];
    /** Texts that the answer must hold, in any case of letters. */
    contains?: OneOrMore<string>;
    /** Texts that it must not hold. */
    notContains?: OneOrMore<string>;
    /** A regular expression that the answer must match. */
    matches?: string;
    /** Fields that the output must have. */
    output?: unknown;
    /** In this order, with any others between. */
    calls?: OneOrMore<string | { tool: string; args?: unknown }>;
    /** Tools that the model must not ask for. */
    notCalls?: OneOrMore<string>;
    maxSteps?: number;
    /** In USD, over all turns. */
    maxCost?: number;
    /** Gets `{ run, calls }`, and passes with `true` or nothing. Text says what is wrong. */
    check?: CheckFunction;
    /** What a model is to find true of the answer. A score of 0.5 passes. Such scores are model-labelled. */
    judge?: string;
  };
};

// YAML and JSON read `contains: 42` as a number.
const words = field.readAs('text', (value) =>
  typeof value === 'string' || typeof value === 'number' ? String(value) : undefined,
);
const pattern = field.readAs('a regular expression', (value) => {
  try {
    return typeof value === 'string' ? new RegExp(value).source : undefined;
  } catch {
    return undefined;
  }
});
const callWithArgs = z.strictObject({ tool: field.name, args: z.unknown().optional() });
const call = field.oneOf([field.name, callWithArgs], (value) =>
  typeof value === 'string' ? field.name : callWithArgs,
);

export const expectSchema = z.strictObject({
  status: z.enum(RUN_STATUSES).optional(),
  contains: field.listOf(words).optional(),
  notContains: field.listOf(words).optional(),
  matches: pattern.optional(),
  output: z.unknown().optional(),
  calls: field.listOf(call).optional(),
  notCalls: field.listOf(field.name).optional(),
  maxSteps: field.count.optional(),
  maxCost: field.money.optional(),
  check: field.fn<CheckFunction>().optional(),
  judge: field.name.optional(),
});

const input = field.readAs("the task's input", (value) => value ?? undefined);
const turnExpect = expectSchema.omit({ judge: true }).optional();
const message = z.strictObject({ input, attachments: taskKeys.attachments, expect: turnExpect });
const decision = z.strictObject({
  decide: z.enum(DECISIONS),
  user: z.custom<User>().optional(),
  args: z.unknown().optional(),
  result: z.unknown().optional(),
  note: words.optional(),
  expect: turnExpect,
});
const said = words.transform((text): z.output<typeof message> => ({ input: text }));
const turn = field.oneOf([message, decision, said], (value) =>
  isRecord(value) ? ('decide' in value ? decision : message) : said,
);

export type CheckedTurn = z.output<typeof turn>;

export const casesSchema = z.array(
  z
    .strictObject({
      name: words.optional(),
      from: field.name.optional(),
      notes: words.optional(),
      agent: field.name.optional(),
      workflow: field.name.optional(),
      user: z.custom<User>().optional(),
      messages: z.array(z.unknown()).optional(),
      input: input.optional(),
      attachments: taskKeys.attachments,
      turns: z.array(turn).optional(),
      results: z.record(z.string(), z.unknown()).optional(),
      expect: expectSchema.optional(),
    })
    .refine(
      ({ input: first, attachments, turns: [opening] = [] }) =>
        first !== undefined || (!attachments && opening && 'input' in opening),
      {
        path: ['input'],
        error: "expected the task's input, or `turns` that start with a message",
      },
    ),
);

export type CheckedCase = z.output<typeof casesSchema>[number];

export function caseFrom(host: EvalsHost, recording: Recording): EvalCase {
  const { task, run, before } = recording;
  const calls = [...recording.calls.values()]
    .map(({ state }) => state)
    .filter(({ result }) => result?.outcome === 'ok');
  const messages = recording.folder
    .stateAfter(before)
    .history.filter(({ role, content }) => role !== 'tool' && content)
    .map(({ role, content }) => ({ role, content }));
  return masked(host, recording, {
    name: task.runId,
    from: task.runId,
    [task.kind]: task.name,
    user: { id: 'eval', roles: task.user.roles },
    ...(messages.length > 0 && { messages }),
    input: task.input,
    results: Object.fromEntries(calls.map(({ tool, result }) => [tool, jsonOrText(result?.content ?? '')])),
    expect: { status: run.status, calls: calls.map(({ name }) => name), maxSteps: Math.ceil(1.5 * run.steps + 3) },
  });
}
