// What a run and a wait are. Their types, the OpenAPI document and the clients' models all follow from this file.
import * as z from 'zod';
import { artifactSchema } from '../../base/artifact.ts';
import { usageSchema } from '../../models/model.ts';
import { RUN_STATUSES } from './run-status.ts';

const time = z.iso.datetime();

export const identity = z.object({ id: z.string(), tenant: z.string().optional() });

const [tool, args, expiresAt, by] = [z.string(), z.unknown(), time.optional(), z.string().optional()];

/** It asks for a confirmation: from the session's user, or from staff in an unattended run. */
const confirm = z.enum(['user', 'staff']).optional();

const decider = z.union([
  identity,
  z.enum(['operator', 'clock', 'late-result', 'callback', 'child', 'model', 'newer-call', 'run']),
]);

/** The kinds of wait, each with its own fields. */
export const WAIT_KINDS = {
  approval: {
    tool,
    args,
    expiresAt,
    by,
    confirm,
    /** What to show with a confirmation, such as where each value came from. */
    details: z.unknown().optional(),
  },
  'unknown-outcome': { tool, args, idempotencyKey: z.string() },
  limit: {},
  review: { tool: tool.optional(), args: args.optional(), expiresAt, by, confirm },
  escalation: { tool, args: args.optional() },
  authorization: { tool, credential: z.string() },
  input: { tool, schema: z.record(z.string(), z.unknown()).optional(), url: z.string().optional(), expiresAt },
  callback: { tool, args, expiresAt },
  timer: {
    tool,
    expiresAt,
    /** It ends when this signal comes. */
    signal: z.string().optional(),
  },
  transfer: { tool, expiresAt: time },
};

export const waitKind = z.enum(Object.keys(WAIT_KINDS) as (keyof typeof WAIT_KINDS)[]);

/** What every kind has. */
export const anyWait = z.object({
  id: z.string(),
  runId: z.string(),
  session: z.string(),
  user: identity,
  kind: waitKind,
  message: z.string(),
  actions: z.array(z.enum(['approve', 'deny', 'retry', 'resolve'])),
  /** The call that waits. */
  callId: z.string().optional(),
  /** The conversation has gone on, and the outcome will start a new turn. */
  background: z.literal(true).optional(),
  /** Why it was asked: the last words of the user and of the agent, and the user's files. */
  reason: z
    .object({ user: z.string(), agent: z.string().optional(), files: z.array(artifactSchema).optional() })
    .optional(),
  /** The last 20 messages that the user has written since. */
  since: z.array(z.object({ text: z.string(), at: time })).optional(),
  /** The session's other open calls of the same tool, or questions of the same workflow. */
  related: z.array(z.object({ id: z.string(), args })).optional(),
  /** Rises when the arguments are edited or the user writes. A decision may name it. */
  version: z.int().optional(),
  /** How many different people must approve, and those who have. */
  count: z.int().optional(),
  approvals: z.array(z.object({ by: decider, at: time, note: z.string().optional() })).optional(),
  /** How many reminders there have been. */
  reminders: z.int().optional(),
  /** Once it is escalated, the permission that now also lets a person decide. */
  escalatedTo: z.string().optional(),
  /** From `waits.get`: how it ended. */
  closed: z
    .object({
      action: z.enum(['approve', 'deny', 'retry', 'resolve', 'withdraw', 'expire']),
      by: decider,
      at: time,
      note: z.string().optional(),
    })
    .optional(),
  /** From `waits.get`, once it is closed: what became of its call, and in which run. */
  outcome: z
    .object({ status: z.enum(['pending', 'succeeded', 'failed', 'not-run', 'unknown']), runId: z.string() })
    .optional(),
  createdAt: time,
});

const ownFields: Record<never, never> = Object.fromEntries(
  Object.values(WAIT_KINDS).flatMap((fields) => Object.entries(z.object(fields).partial().shape)),
);

/** One object for all kinds, which clients in any language can read. */
export const wait = anyWait.extend(ownFields).meta({ id: 'Wait' });

export const stageMove = z.object({ from: z.string().optional(), to: z.string(), reason: z.string(), at: time });

export const progress = z.object({
  done: z.array(z.string()),
  /** The stages that can still be reached and have not been visited. */
  pending: z.array(z.string()),
  /** The session's `state`. */
  variables: z.record(z.string(), z.unknown()),
  /** Calls of this run that failed or were refused. */
  errors: z.int(),
  /** When its active time is used up, if it goes on without a pause. */
  deadline: time.optional(),
  moves: z.array(stageMove),
});

/** What an answer cites: a passage of the knowledge, or a page that a provider's tool found. */
export const source = z
  .object({
    title: z.string(),
    file: z.string().optional(),
    page: z.int().optional(),
    url: z.string().optional(),
    quote: z.string().optional(),
    /** How the answer's text names it: `S1` for `[S1]`. */
    mark: z.string().optional(),
  })
  .meta({ id: 'Source' });

export const run = z
  .object({
    id: z.string(),
    session: z.string(),
    agent: z.string().optional(),
    workflow: z.string().optional(),
    user: identity,
    input: z.unknown().optional(),
    /** The last answer's text. */
    text: z.string(),
    output: z.unknown().optional(),
    status: z.enum(RUN_STATUSES),
    steps: z.int(),
    waits: z.array(wait),
    artifacts: z.array(artifactSchema),
    /** What its answers cite, in that order. */
    sources: z.array(source),
    error: z.object({ code: z.string(), message: z.string(), hint: z.string().optional() }).optional(),
    usage: usageSchema,
    traceId: z.string(),
    version: z.union([z.string(), z.number()]).optional(),
    /** The revision of the config under which it last went on. Its events show any earlier ones. */
    revision: z.string().optional(),
    /** When a delayed task is to start. */
    startsAt: time.optional(),
    /** The run that delegated this one. */
    parentRunId: z.string().optional(),
    /** Its message went into that run, which answers it. */
    joinedRunId: z.string().optional(),
    /** A person holds the session, so the agent has not answered. */
    held: z.literal(true).optional(),
    /** The run's session holds sensitive values. */
    sensitive: z.literal(true).optional(),
    /** For an agent with stages. */
    stage: z.string().optional(),
    progress: progress.optional(),
    /** ISO 8601. */
    createdAt: time,
    endedAt: time.optional(),
  })
  .meta({ id: 'Run' });
