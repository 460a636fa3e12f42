// What may stand under `tools`.
import * as z from 'zod';
import { flagOr } from '../../base/config/fields.ts';
import * as field from '../../base/config/fields.ts';
import { isRecord } from '../../base/json.ts';
import { squeeze } from '../../base/spelling.ts';
import type { Duration } from '../../base/units.ts';
import { rate } from '../../models/config.ts';
import type { ApprovalPolicy } from '../approval.ts';
import type { OnceKey } from '../once.ts';
import { guardToolKeys } from '../rules/config.ts';
import type { Schema } from '../schema.ts';
import {
  type Binding,
  type CallContext,
  EFFECTS,
  TIMEOUT_PRESETS_MS,
  type Tool,
  type ToolDefinition,
} from '../tool.ts';
import { approvalPolicy } from './approval.ts';
import { declarationKeys, keysOfKinds, KINDS, type Kinds, SOURCES } from './kinds.ts';
import { READY_MADE } from './ready-made.ts';

const BINDING = /^(session|user\.(id|tenant|roles|claims(\.[^.]+)+))$/;
const DEFAULT_CACHE_MS = 60_000;

const schema = field.readAs('a Zod, Valibot or ArkType schema, or a JSON Schema', (value) =>
  isRecord(value) || (typeof value === 'function' && '~standard' in value) ? (value as Schema) : undefined,
);
const effect = field.readAs("'read', 'idempotent' or 'write'", (value) => EFFECTS.find((each) => each === value));
const names = field.listOf(field.name);

const timeout = field.readAs<number, Duration | keyof typeof TIMEOUT_PRESETS_MS>(
  `a duration above 0 such as '30s', or one of ${Object.keys(TIMEOUT_PRESETS_MS).join(', ')}`,
  (value) =>
    Object.entries(TIMEOUT_PRESETS_MS).find(([preset]) => squeeze(preset) === squeeze(String(value)))?.[1] ??
    field.timeoutMs.safeParse(value).data,
);

const binding = field.readAs(
  "'user.id', 'user.tenant', 'user.roles', 'user.claims.NAME', 'session' or a function",
  (value) => (typeof value === 'function' || BINDING.test(String(value)) ? (value as Binding) : undefined),
);

const permission = field.readAs("a permission such as 'orders:refund', with no * or space", (value) =>
  typeof value === 'string' && /^[^*\s]+$/.test(value) ? value : undefined,
);

/** The keys that an entry such as `{ openapi }` can set for all its tools at once. */
const policyKeys = {
  timeout: timeout.optional(),
  retry: field.retry.optional(),
  rateLimit: rate.optional(),
  concurrency: field.count.optional(),
  breaker: flagOr(z.strictObject({ failures: field.count.optional(), rest: field.timeoutMs.optional() })).optional(),
  cache: field
    .readAs<number, boolean | Duration>("true, false or a duration such as '5m'", (value) =>
      typeof value === 'boolean' ? Number(value) * DEFAULT_CACHE_MS : field.timeoutMs.safeParse(value).data,
    )
    .optional(),
  permissions: field.listOf(permission).optional(),
  authRequired: field.flag.optional(),
  bind: z.record(z.string(), binding).optional(),
  approval: flagOr(
    z.strictObject({
      when: field.fn<NonNullable<Tool['approval']>['when']>().optional(),
      expires: field.durationMs.optional(),
      background: field.flag.optional(),
      ...approvalPolicy,
      count: field
        .readAs<NonNullable<ApprovalPolicy['count']>, NonNullable<ApprovalPolicy['count']>>(
          'a whole number from 1, or a function that gives one',
          (value) =>
            typeof value === 'function' ? (value as () => number) : approvalPolicy.count.safeParse(value).data,
        )
        .optional(),
    }),
  ).optional(),
  tags: names.optional(),
  ...guardToolKeys,
};

const onceKey = field.readAs(
  "a list of argument names such as ['orderId'], or a function that gives the key",
  (value) =>
    typeof value === 'function' ||
    (Array.isArray(value) && value.length > 0 && value.every((name) => typeof name === 'string'))
      ? (value as OnceKey<unknown, CallContext>)
      : undefined,
);
const onceWithin = z.strictObject({
  key: onceKey,
  within: field.durationMs.refine((ms) => ms > 0, 'expected a duration above 0').optional(),
});
const once = field.oneOf([onceKey, onceWithin], (value) => (isRecord(value) ? onceWithin : onceKey));

const ownKeys = {
  ...policyKeys,
  outputSchema: schema.optional(),
  fallback: field.name.optional(),
  once: once.optional(),
  repeatable: field.flag.optional(),
  aliases: names.optional(),
  examples: z.array(z.record(z.string(), z.unknown())).readonly().optional(),
};

const reconcile = field.fn<Tool['reconcile']>();

export const definition = field.writtenAs<ToolDefinition<unknown> & { sandbox?: false }>()(
  z.strictObject({
    name: field.name,
    description: field.text,
    inputSchema: schema,
    effect,
    execute: field.fn<Tool['execute']>(),
    reconcile: reconcile.optional(),
    sandbox: field
      .readAs('left out, since function tools are trusted code; declare a `module` to confine one', (value) =>
        value === false ? value : undefined,
      )
      .optional(),
    ...ownKeys,
  }),
);

function oneToolSchemas(kinds: Kinds) {
  const kindKeys = keysOfKinds(kinds);
  const declaredCheck = z.strictObject({
    ...kindKeys,
    arguments: names.optional(),
    happened: field.name.optional(),
    absent: field.number('an HTTP status from 400 to 499', (value) => value >= 400 && value < 500).optional(),
  });

  const checkOrCode = field.oneOf([declaredCheck, reconcile], (value) =>
    typeof value === 'function' ? reconcile : declaredCheck,
  );

  const declaration = z.strictObject({
    name: field.name,
    description: field.text,
    inputSchema: schema.optional(),
    effect: effect.optional(),
    ...kindKeys,
    ...declarationKeys,
    endpoints: z.array(z.strictObject({ ...kindKeys, tags: names.optional() })).optional(),
    reconcile: checkOrCode.optional(),
    ...ownKeys,
  });

  const override = z.strictObject({
    description: field.text.optional(),
    effect: effect.optional(),
    reconcile: checkOrCode.optional(),
    ...ownKeys,
  });

  return { declaration, declaredCheck, override };
}

const sharedKeys = { ...policyKeys, prefix: field.name.optional() };

function makeSchemas(kinds: Kinds) {
  const { declaration, declaredCheck, override } = oneToolSchemas(kinds);
  const sourceKeys = { ...sharedKeys, overrides: z.record(z.string(), override).optional() };

  const sources = Object.entries(SOURCES).map(([key, { keys }]) => ({
    key,
    entry: z.strictObject({ ...sourceKeys, ...keys }) as z.ZodType<SourceEntry>,
  }));

  const { effect: _fixed, ...readyKeys } = { ...override.shape, name: field.name.optional() };

  const readyEntries = new Map<unknown, z.ZodType<ReadyEntry>>(
    Object.entries(READY_MADE).map(([use, options]) => [
      use,
      z.strictObject({
        use: field.name,
        with: Object.values(options.shape).every((key) => key instanceof z.ZodOptional) ? options.optional() : options,
        ...(use === 'run_code' && declarationKeys),
        ...readyKeys,
      }) as z.ZodType<ReadyEntry>,
    ]),
  );

  const unknownReady = z.unknown().transform((_value, context): ReadyEntry => {
    context.addIssue({
      code: 'custom',
      path: ['use'],
      message: `expected one of ${Object.keys(READY_MADE).join(', ')}`,
    });
    return z.NEVER;
  });

  function pickInline(value: unknown) {
    if (!isRecord(value)) return declaration;
    if ('execute' in value) return definition;
    if ('use' in value) return readyEntries.get(value.use) ?? unknownReady;
    const keys = Object.keys(value).map(squeeze);
    return sources.find(({ key }) => keys.includes(squeeze(key)))?.entry ?? declaration;
  }

  const inlineShapes = [
    definition,
    declaration,
    ...sources.map(({ entry }) => entry),
    ...readyEntries.values(),
    unknownReady,
  ];
  const inlineEntry = field.oneOf(inlineShapes, pickInline);

  const path = field.readAs('a tool, or the path of a YAML file, a folder of them or a module', (value) =>
    typeof value === 'string' && value.trim() !== '' ? value : undefined,
  );

  const toolSchema = field.oneOf([inlineEntry, path], (value) => (isRecord(value) ? inlineEntry : path));

  return { declaration, declaredCheck, inlineEntry, toolSchema };
}

const builtIn = makeSchemas(KINDS);

/** The schemas of an entry that may be of these kinds. */
export const schemasFor = (kinds: Kinds) => (kinds === KINDS ? builtIn : makeSchemas(kinds));
export const { inlineEntry, toolSchema } = builtIn;

/** The keys that mean something in an entry already, so that no new kind can have them. */
export const TAKEN_KEYS = [
  ...Object.keys({ ...definition.shape, ...builtIn.declaration.shape, ...builtIn.declaredCheck.shape, ...SOURCES }),
  'use',
];

type OneTool = ReturnType<typeof oneToolSchemas>;
type Override = z.output<OneTool['override']>;
export type Definition = z.output<typeof definition>;
export type Declaration = z.output<OneTool['declaration']>;
export type DeclaredCheck = z.output<OneTool['declaredCheck']>;
export type SourceEntry = z.output<z.ZodObject<typeof sharedKeys>> & { overrides?: Record<string, Override> };
export type ReadyEntry = Omit<Override, 'effect'> &
  z.output<z.ZodObject<typeof declarationKeys>> & {
    name?: string;
    use: string;
    with?: unknown;
  };
export type InlineEntry = Definition | Declaration | SourceEntry | ReadyEntry;

/** Splits a source's entry into what holds for each of its tools, and the rest. */
export function policyOf(entry: SourceEntry): Pick<Definition, keyof typeof policyKeys> {
  return Object.fromEntries(Object.entries(entry).filter(([key]) => key in policyKeys));
}
