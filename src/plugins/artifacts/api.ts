// `harness.artifacts`.
import { type Artifact, isText, type OpenedArtifact } from '../../base/artifact.ts';
import { codeOf } from '../../base/errors.ts';
import { type User, userOf } from '../../base/identity.ts';
import { ownerToRead } from '../../kernel/api/handover.ts';
import { checkName } from '../../kernel/api/tasks.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import type { Masker } from '../masking/masker.ts';
import type { RunArtifacts } from './run-artifacts.ts';

/** `user` is the owner, `local` if left out. Under `harness.as(user)` it is that user, though staff with `sessions:read` may name another. */
export interface ArtifactsApi {
  /** Throws `artifact_not_found`, for another user's too, and with `filesOnly` for a result that was set aside. */
  get(id: string, options?: { user?: User; filesOnly?: boolean }): Promise<OpenedArtifact>;
  /** The session's files and attachments, newest first. */
  list(filter: { session: string; user?: User }): Promise<Artifact[]>;
}

export function artifactsApi(
  host: Host,
  artifacts: RunArtifacts,
  masker: Masker | undefined,
  viewer: User | undefined,
): ArtifactsApi {
  const ownerFor = async (options: { user?: User }, action: string, object: string): Promise<User> =>
    viewer ? ownerToRead(host.runtime.services, viewer, options, action, object) : userOf(options);
  const maskFor = (owner: User, text: string): string =>
    viewer && owner !== viewer && masker ? masker.forPeople(text) : text;

  async function get(id: string, options: { user?: User; filesOnly?: boolean }): Promise<OpenedArtifact> {
    try {
      const owner = await ownerFor(options, 'artifact.read', id);
      // A result that was set aside is unmasked, so only trusted code gets more than files.
      const kind = viewer || options.filesOnly ? 'file' : undefined;
      const { untrustedBy: _, ...file } = await artifacts.store.get(artifacts.ownerOf(owner), id, kind);
      if (!viewer || owner === viewer) return file;
      const name = maskFor(owner, file.name);
      if (!isText(file.mediaType)) return { ...file, name };
      const text = maskFor(owner, file.text());
      const data = Buffer.from(text);
      return { ...file, name, data, bytes: data.length, text: () => text };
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
      host.runtime.operate(async () => {
        const session = checkName(filter.session, 'session');
        const user = await ownerFor(filter, 'artifact.list', session);
        const files = await artifacts.store.files(artifacts.homeOf({ user, session }));
        return files.map((file) => ({ ...file, name: maskFor(user, file.name) }));
      }),
  };
}
