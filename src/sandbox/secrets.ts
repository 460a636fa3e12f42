// Files that no confined process may see, whichever harness of this process it serves.
import { isAbsolute } from 'node:path';

const projects = new Set<{ store: string; folder: string }>();

/** Returns the function that withdraws them. */
export function hideProject(store: string, folder: string): () => void {
  const project = { store, folder };
  projects.add(project);
  return () => void projects.delete(project);
}

/** The stores that are files. */
export const storePaths = (): string[] => [...projects].map(({ store }) => store).filter((store) => isAbsolute(store));

export const projectFolders = (): string[] => [...projects].map(({ folder }) => folder);
