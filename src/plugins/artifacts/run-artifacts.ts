import type { Artifact, NewArtifact, OpenedArtifact } from '../../base/artifact.ts';
import { type ArtifactKind, ArtifactStore, type Home } from './store.ts';
import { LongreinError } from '../../base/errors.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { User } from '../../base/identity.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { distrust } from '../../kernel/runtime/outside-text.ts';

/** The artifacts, as runs reach them. */
export class RunArtifacts {
  readonly #host: Host;
  #store: ArtifactStore | undefined;

  constructor(host: Host) {
    this.#host = host;
  }

  get store(): ArtifactStore {
    const { journal, clock } = this.#host.runtime.services;
    const { database, deployment } = this.#host;
    return (this.#store ??= new ArtifactStore(database, journal.keyring, clock, deployment.objectsOf?.(this.#host)));
  }

  ownerOf(user: User): string {
    return this.#host.runtime.addresses.owner(user);
  }

  homeOf({ user, session }: { user: User; session: string }): Home {
    return { owner: this.ownerOf(user), session: this.#host.runtime.addresses.session(user, session) };
  }

  async put(scope: RunScope, kind: ArtifactKind, given: NewArtifact): Promise<Artifact> {
    // A tool may outlive its run, and must not bring back what has been deleted or erased since.
    if (!(await scope.services.journal.store.readSession(scope.session.id))?.label) {
      const problem = 'The session has been deleted, so nothing is stored for it.';
      throw new LongreinError('session_deleted', problem, 'Stop when `call.signal` aborts.');
    }
    const artifact = await this.store.put(
      this.homeOf(scope.run.task),
      kind,
      given,
      scope.session.state.guards.untrustedBy,
    );
    if (kind !== 'transcript') this.list(scope, artifact);
    return artifact;
  }

  /** Adds it to `run.artifacts`. */
  list(scope: RunScope, artifact: Artifact): void {
    const { session } = scope;
    const isListed = session.state.context.runArtifacts.some(({ id }) => id === artifact.id);
    if (!isListed && !scope.hasEnded && session.isWritable)
      scope.append({ type: 'artifact.stored', artifact: { ...artifact } });
  }

  /** Outside text stays that in whichever session it is read. */
  async get(scope: RunScope, id: string): Promise<OpenedArtifact> {
    const { untrustedBy, ...artifact } = await this.store.get(this.ownerOf(scope.run.task.user), id);
    distrust(scope, untrustedBy);
    return artifact;
  }
}
