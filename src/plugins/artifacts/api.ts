// `harness.artifacts`.
import type { Artifact, OpenedArtifact } from '../../base/artifact.ts';
import { codeOf, LongreinError } from '../../base/errors.ts';
import { type User, userOf } from '../../base/identity.ts';
import { checkName } from '../../kernel/api/tasks.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import type { RunArtifacts } from './run-artifacts.ts';

/** `user` is the owner, `local` if left out. Under `harness.as(user)` it is always that user. */
export interface ArtifactsApi {
  /** Throws `artifact_not_found`, for another user's too. */
  get(id: string, options?: { user?: User }): Promise<OpenedArtifact>;
  /** The session's files and attachments, newest first. */
  list(filter: { session: string; user?: User }): Promise<Artifact[]>;
}

export function artifactsApi(host: Host, artifacts: RunArtifacts, viewer: User | undefined): ArtifactsApi {
  function ownerFor(options: { user?: User }): User {
    const user = viewer && !('user' in options) ? viewer : userOf(options);
    if (!viewer || artifacts.ownerOf(user) === artifacts.ownerOf(viewer)) return user;
    throw new LongreinError('forbidden', `The user "${viewer.id}" may not name another user.`, 'Leave `user` out.');
  }

  async function get(id: string, options: { user?: User }): Promise<OpenedArtifact> {
    try {
      // A result that was set aside is unmasked, so only trusted code gets more than files.
      const { untrustedBy: _, ...artifact } = await artifacts.store.get(
        artifacts.ownerOf(ownerFor(options)),
        id,
        viewer && 'file',
      );
      return artifact;
    } catch (error) {
      const reason = codeOf(error);
      if (viewer && (reason === 'artifact_not_found' || reason === 'forbidden'))
        await recordAudit(host.runtime.services, {
          who: viewer,
          action: 'artifact.read',
          object: id,
          verdict: 'refused',
          reason,
        });
      throw error;
    }
  }

  return {
    get: (id, options = {}) => host.runtime.operate(async () => get(checkName(id, 'id'), options)),
    list: (filter) =>
      host.runtime.operate(async () =>
        artifacts.store.files(
          artifacts.homeOf({ user: ownerFor(filter), session: checkName(filter.session, 'session') }),
        ),
      ),
  };
}
