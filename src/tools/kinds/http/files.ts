// Files that a service sends, and files that a model sends to one.
import { type Artifacts, isArtifactId, isViewable, type NewArtifact } from '../../../base/artifact.ts';
import { messageOf, ToolError } from '../../../base/errors.ts';
import { toText } from '../../../base/json.ts';
import { withFiles } from '../../outcomes.ts';

export const ANY_BYTES = 'application/octet-stream';

/** Each file becomes an artifact of the run. The model gets their ids, and sees those that models can look at. */
export async function keepFiles(artifacts: Artifacts, rest: object, given: Required<NewArtifact>[]): Promise<unknown> {
  const files = await Promise.all(given.map((file) => artifacts.put(file)));
  const shown = given
    .filter(({ mediaType }) => isViewable(mediaType))
    .map(({ name, mediaType, data }) => ({ name, mediaType, data: Buffer.from(data).toString('base64') }));
  return shown.length > 0 ? withFiles({ ...rest, files }, shown) : { ...rest, files };
}

/** An argument that stands for a file: an artifact's id, a data: URL, or else the text itself. Never a path. */
export async function fileOf(artifacts: Artifacts, argument: unknown, name: string, type = ANY_BYTES): Promise<File> {
  const text = toText(argument);
  try {
    if (isArtifactId(text)) {
      const artifact = await artifacts.get(text);
      return new File([Uint8Array.from(artifact.data)], artifact.name, { type: artifact.mediaType });
    }
    const blob = /^data:[^\s,]*,/.test(text) ? await (await fetch(text)).blob() : undefined;
    return new File([blob ?? text], name, { type: blob?.type ?? (/[*,]/.test(type) ? ANY_BYTES : type) });
  } catch (error) {
    throw new ToolError(`The file for ${name} cannot be read: ${messageOf(error)}`);
  }
}
