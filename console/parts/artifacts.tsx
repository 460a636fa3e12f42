import useSWR from 'swr';
import type { Artifact } from '../../src/base/artifact.ts';
import { client, save, toDataUrl } from '../api.ts';
import { count } from '../words.ts';
import { Action } from './basics.tsx';

const fetchFile = (id: string, user?: string): Promise<Blob> => client.artifacts.get(id, { user });

function ArtifactView({ id, name, mediaType, bytes, user }: Artifact & { user?: string }) {
  // In an `img`, an SVG runs no script and loads nothing.
  const image = useSWR(mediaType.startsWith('image/') && id, () => fetchFile(id, user).then(toDataUrl), {
    shouldRetryOnError: false,
  });
  return (
    <figure>
      {image.data && <img src={image.data} alt={name} />}
      <Action work={async () => save(await fetchFile(id, user), name)}>
        {name} <span className="quiet">{count(bytes)} B</span>
      </Action>
    </figure>
  );
}

/** Staff name the `user` whose files they are. */
export const Artifacts = ({ of, user }: { of: Artifact[]; user?: string }) =>
  of.map((artifact) => <ArtifactView key={artifact.id} {...artifact} user={user} />);
