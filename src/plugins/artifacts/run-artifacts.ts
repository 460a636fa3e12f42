import type { Artifact, Artifacts, NewArtifact, OpenedArtifact } from '../../base/artifact.ts';
import { LongreinError, messageOf } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { unlessDropped } from '../../kernel/runtime/call/early-read.ts';
import type { CallState } from '../../kernel/runtime/events.ts';
import { distrust } from '../../kernel/runtime/outside-text.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { Readers } from '../../readers/document.ts';
import type { Tool } from '../../tools/tool.ts';
import type { Masker } from '../masking/masker.ts';
import { artifactEvents } from './events.ts';
import type { ArtifactObjects } from './objects.ts';
import { type ArtifactKind, ArtifactStore, type Home } from './store.ts';

const OUTAGE_PAUSE_MS = 10_000;

/** The artifacts, as runs reach them. */
export class RunArtifacts {
  readonly store: ArtifactStore;
  /** There if a bucket is configured. */
  readonly objects: ArtifactObjects | undefined;
  readonly #host: Host;
  readonly #masker: Masker | undefined;
  readonly #readers: Readers | undefined;
  #bucketFailedAtMs = -Infinity;

  constructor(host: Host, objects: ArtifactObjects | undefined, masker: Masker | undefined, readers?: Readers) {
    this.#readers = readers;
    this.#host = host;
    this.#masker = masker;
    this.objects = objects;
    this.store = new ArtifactStore(host.database, host.journal.keyring, host.journal.clock, objects);
  }

  ownerOf(user: User): string {
    return this.#host.runtime.addresses.owner(user);
  }

  homeOf({ user, session }: { user: User; session: string }): Home {
    return { owner: this.ownerOf(user), session: this.#host.runtime.addresses.session(user, session) };
  }

  async put(scope: RunScope, kind: ArtifactKind, given: NewArtifact, by?: CallState): Promise<Artifact> {
    // A tool may outlive its run, and must not bring back what has been deleted or erased since.
    if (!(await scope.services.journal.store.readSession(scope.session.id))?.label) {
      const problem = 'The session has been deleted, so nothing is stored for it.';
      throw new LongreinError('session_deleted', problem, 'Stop when `call.signal` aborts.');
    }
    const artifact = await this.store.put(this.homeOf(scope.run.task), kind, given, scope.session.state.untrustedBy);
    if (by) unlessDropped(by, () => this.list(scope, artifact));
    else if (kind !== 'transcript') this.list(scope, artifact);
    return artifact;
  }

  /** Adds it to `run.artifacts`. */
  list(scope: RunScope, artifact: Artifact): void {
    const { session } = scope;
    const isListed = artifactEvents.of(session.state).runArtifacts.some(({ id }) => id === artifact.id);
    if (!isListed && !scope.hasEnded && session.isWritable)
      artifactEvents.append(scope, { type: 'artifact.stored', artifact: { ...artifact } });
  }

  /** Outside text stays that in whichever session it is read. */
  async get(scope: RunScope, id: string, reader?: CallState): Promise<OpenedArtifact> {
    const { untrustedBy, ...artifact } = await this.store.get(this.ownerOf(scope.run.task.user), id);
    distrust(scope, untrustedBy, reader && [reader.id]);
    return artifact;
  }

  /** `call.artifacts`. `own` is the call's tool, if that is not in the registry. */
  forCall(scope: RunScope, call: CallState, own?: Tool): Artifacts {
    const stored: Artifacts = {
      put: (artifact) => this.put(scope, 'file', artifact, call),
      get: (id) => this.get(scope, id, call),
    };
    const masker = this.#masker;
    const tool = masker && (own ?? scope.services.tools.get(call.tool));
    if (!tool) return stored;
    let files: Promise<Artifacts> | undefined;
    const open = () =>
      (files ??= import('../masking/files.ts').then(
        ({ CallFiles }) => new CallFiles(masker, scope, call, tool, stored, this.#readers),
      ));
    return { put: async (artifact) => (await open()).put(artifact), get: async (id) => (await open()).get(id) };
  }

  /** The objects can no longer be read, so a bucket that is down holds nothing up: a worker sweeps them later. */
  async forgetSession(id: string): Promise<void> {
    const { clock, log } = this.#host.runtime.services;
    await this.store.forgetSession(id);
    // Retention forgets sessions by the thousand, and must not wait for a dead bucket at each.
    if (clock.nowMs() - this.#bucketFailedAtMs < OUTAGE_PAUSE_MS) return;
    try {
      await this.objects?.removeOf(id);
    } catch (error) {
      this.#bucketFailedAtMs = clock.nowMs();
      const message = `${messageOf(error)} The deleted artifacts are unreadable, and a worker removes their objects later.`;
      log({ level: 'warn', code: 'objects_left', message });
    }
  }
}
