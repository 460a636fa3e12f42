// Files that no confined process may see, whichever harness of this process it serves.
import { isAbsolute } from 'node:path';

const projects = new Set<{ store: string; folder: string }>();

const STORE_ENDINGS = ['', '.key', '-wal', '-shm', '-journal'];

/** Returns the function that withdraws them. */
export function hideProject(store: string, folder: string): () => void {
  const project = { store, folder };
  projects.add(project);
  return () => void projects.delete(project);
}

export const storeFiles = (): string[] =>
  [...projects].flatMap(({ store }) => (isAbsolute(store) ? STORE_ENDINGS.map((ending) => store + ending) : []));

export const projectFolders = (): string[] => [...projects].map(({ folder }) => folder);
