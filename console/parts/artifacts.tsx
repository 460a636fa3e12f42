import useSWR from 'swr';
import type { Artifact } from '../../src/base/artifact.ts';
import { client, save, toDataUrl } from '../api.ts';
import { count } from '../words.ts';
import { Action } from './basics.tsx';

const fetchFile = (id: string): Promise<Blob> => client.artifacts.get(id);

function ArtifactView({ id, name, mediaType, bytes }: Artifact) {
  // In an `img`, an SVG runs no script and loads nothing.
  const image = useSWR(mediaType.startsWith('image/') && id, () => fetchFile(id).then(toDataUrl), {
    shouldRetryOnError: false,
  });
  return (
    <figure>
      {image.data && <img src={image.data} alt={name} />}
      <Action work={async () => save(await fetchFile(id), name)}>
        {name} <span className="quiet">{count(bytes)} B</span>
      </Action>
    </figure>
  );
}

export const Artifacts = ({ of }: { of: Artifact[] }) =>
  of.map((artifact) => <ArtifactView key={artifact.id} {...artifact} />);
