// `harness.audit`, `harness.erase` and `harness.store`. What does the work is imported on first use.
import * as z from 'zod';
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { objectSource } from '../../base/config/source.ts';
import { LongreinError } from '../../base/errors.ts';
import { checkUser, type User } from '../../base/identity.ts';
import { isGranted } from '../../base/permissions.ts';
import { retentionAge } from '../../kernel/api/times.ts';
import type { Checkpoint } from '../../kernel/journal/checkpoint.ts';
import type { Verification } from '../../kernel/journal/verify.ts';
import type { AuditRecord } from '../../kernel/runtime/audit-entry.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import type { CheckpointSigner } from './checkpoint-signer.ts';
import type { AuditFilter } from './filter.ts';
import type { AuditHost } from './host.ts';
import type { AuditPage } from './timeline.ts';

export interface AuditApi {
  /**
   * Goes on from the last check that found nothing, unless it is `full`. A `part` such as `'2/4'` checks that share of
   * the journals. `checkpoints` are those kept elsewhere, which show a rollback of the whole store. It does not find a
   * changed time of creation, or the removal of a summary's transcript or a fork's artifact. `uncovered` counts the
   * records that no checkpoint covers yet.
   */
  verify(options?: { checkpoints?: readonly Checkpoint[]; full?: boolean; part?: string }): Promise<Verification>;
  /** Signs the head of every journal. Keep the result elsewhere. */
  checkpoint(): Promise<Checkpoint>;
  /** Checks checkpoints, as PEM. It never changes. */
  publicKey(): Promise<string>;
  /** Oldest first within each session. */
  records(filter?: AuditFilter): AsyncIterable<AuditRecord>;
  /** One page of the same, newest first. A page may be short, or even empty, and still have a `next`. */
  latest(options?: AuditFilter & { limit?: number; before?: string }): Promise<AuditPage>;
  /** The records as text, a line at a time. */
  export(options?: AuditFilter & { format?: 'jsonl' | 'csv' }): AsyncIterable<string>;
}

export interface StoreApi {
  /** Removes the idle sessions and audit journals that were last written before this age; by default `retention`. */
  prune(options?: { olderThan?: string }): Promise<{ journals: number }>;
  /** Moves to the first of the keys in `key` or, with a key file, to a new one. */
  rotateKey(): Promise<{ keys: number; keyFile?: string }>;
}

export type Erase = (user: User, options?: { force?: boolean }) => Promise<{ journals: number }>;

export interface AuditMembers {
  readonly audit: AuditApi;
  /** Cancels the user's runs, destroys their key and removes all that is theirs. The audit still verifies. */
  readonly erase: Erase;
  readonly store: StoreApi;
}

type Given = { host: AuditHost; signer: CheckpointSigner; retentionMs: number };

const checkOptions = <Shape extends z.ZodRawShape>(shape: Shape, options: unknown) =>
  check(z.strictObject(shape), options, objectSource('options'), 'invalid_filter');

const PAGE = 100;
const MOST_PARTS = 4096;

const VERIFY_OPTIONS = {
  checkpoints: field.listOf(z.unknown()).optional(),
  full: field.flag.optional(),
  part: field
    .readAs(`a part and the number of parts, up to ${MOST_PARTS}, such as '2/4'`, (value) => {
      const [, number = 0, of = 0] = (typeof value === 'string' && /^(\d+)\/(\d+)$/.exec(value)?.map(Number)) || [];
      return number >= 1 && number <= of && of <= MOST_PARTS ? { number, of } : undefined;
    })
    .optional(),
};

export function auditApi({ host, signer, retentionMs }: Given, viewer: User | undefined): AuditMembers {
  const { runtime } = host;
  const { services } = runtime;

  async function refuse(who: User, action: string, object: string, hint: string): Promise<never> {
    await recordAudit(services, { who, action, object, verdict: 'refused', reason: 'forbidden' });
    throw new LongreinError('forbidden', `"${who.id}" may not do this (${action}).`, hint);
  }

  /** A permission holds in the viewer's own tenant only. */
  async function demand(permission: string, action: string, object: string, tenants: (string | undefined)[] = []) {
    if (!viewer) return;
    if (!isGranted(services.roles, viewer, permission))
      await refuse(viewer, action, object, `That takes the permission "${permission}".`);
    if (tenants.some((tenant) => tenant !== viewer.tenant))
      await refuse(viewer, action, object, "A permission holds in the user's own tenant only.");
  }

  const asOperator = <T>(action: string, work: () => Promise<T>): Promise<T> =>
    runtime.operate(() => (viewer ? refuse(viewer, action, 'store', 'Call it on the harness itself.') : work()));

  /** Checks the filter and the viewer, and puts the reading on record. */
  async function begin(filter: AuditFilter) {
    const reading = (await import('./filter.ts')).readingFor(runtime, filter, viewer);
    await runtime.operate(async () => {
      const tenants = [...(filter.user ? [filter.user.tenant] : []), ...(filter.tenant ? [filter.tenant] : [])];
      await demand('audit:read', 'audit.read', 'audit', tenants);
      if (viewer)
        await recordAudit(services, { who: viewer, action: 'audit.read', object: 'audit', verdict: 'allowed' });
      await services.journal.trails.idle();
    });
    return reading;
  }

  async function* records(filter: AuditFilter = {}): AsyncGenerator<AuditRecord> {
    const reading = await begin(filter);
    if (reading.order === 'time') yield* (await import('./timeline.ts')).newestFirst(host, reading);
    else yield* (await import('./records.ts')).readAudit(host, reading);
  }

  const audit: AuditApi = {
    records,
    async latest({ limit = PAGE, before, ...filter } = {}) {
      checkOptions({ limit: field.count, before: field.name.optional() }, { limit, before });
      return (await import('./timeline.ts')).pageOf(host, await begin({ ...filter, order: 'time' }), limit, before);
    },
    async *export({ format = 'jsonl', ...filter } = {}) {
      const { FORMATS } = await import('./formats.ts');
      checkOptions({ format: z.enum(['jsonl', 'csv']) }, { format });
      let { header } = FORMATS[format];
      // The header waits for the first record, so that a refused export writes nothing.
      for await (const record of records(filter)) {
        if (header) yield header;
        header = '';
        yield FORMATS[format].line(record);
      }
      if (header) yield header;
    },
    verify: (options = {}) =>
      runtime.operate(async () => {
        await demand('audit:verify', 'audit.verify', 'store');
        const checked = checkOptions(VERIFY_OPTIONS, options);
        const found = await (await import('./proof.ts')).verify(host, signer, checked);
        const verdict = found.ok ? 'intact' : 'damaged';
        if (viewer) await recordAudit(services, { who: viewer, action: 'audit.verify', object: 'store', verdict });
        return found;
      }),
    checkpoint: () =>
      runtime.operate(async () => {
        await demand('audit:verify', 'audit.checkpoint', 'store');
        return (await import('./proof.ts')).checkpoint(host, signer);
      }),
    publicKey: async () => signer.checkpoints.publicKey.export({ type: 'spki', format: 'pem' }).toString(),
  };

  const erase: Erase = (given, options = {}) =>
    runtime.operate(async () => {
      const user = checkUser(given);
      const { force = false } = checkOptions({ force: field.flag.optional() }, options);
      await demand('users:erase', 'user.erase', runtime.addresses.owner(user), [user.tenant]);
      return (await import('./retention.ts')).erase(host, user, viewer ?? 'operator', force);
    });

  const store: StoreApi = {
    prune: (options = {}) =>
      asOperator('store.prune', async () => {
        const { olderThan = retentionMs } = checkOptions({ olderThan: retentionAge.optional() }, options);
        if (olderThan === Infinity)
          throw new LongreinError(
            'invalid_filter',
            'No age is given.',
            "Pass one, such as '365d', or set `retention`.",
          );
        return (await import('./retention.ts')).prune(host, signer, olderThan, 'operator');
      }),
    rotateKey: () => asOperator('store.rotate-key', async () => (await import('./retention.ts')).rotateKey(host)),
  };

  return { audit, erase, store };
}
