// Files that no confined process may see, whichever harness of this process it serves.
import { type Dirent, readdirSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';

const SECRET_NAMES = [
  /^\./,
  /^longrein\.(ya?ml|config\.\w+)$/,
  /\.(env|key|pem|p12|pfx|ppk|jks|keystore|tfstate)$/i,
  /^(id_(rsa|dsa|ecdsa|ed25519)|credentials|secrets|kubeconfig)$/i,
  /(secret|credential|service.?account).*\.(json|ya?ml|toml|ini|txt|csv)$/i,
];

/** Installed packages are public, and need their own dot folders and certificates. */
const PACKAGES = /^(node_modules|(site|dist)-packages)$/;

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

/** Dot files and credentials in a folder, and in those below it that `enters` picks. Links are not followed. */
export function* secretsIn(folder: string, enters: (folder: string) => boolean): Generator<string> {
  let entries: Dirent[];
  try {
    entries = readdirSync(folder, { withFileTypes: true });
  } catch {
    // What cannot be searched is hidden whole.
    return yield folder;
  }
  for (const entry of entries) {
    const path = join(folder, entry.name);
    if (SECRET_NAMES.some((pattern) => pattern.test(entry.name))) yield path;
    else if (entry.isDirectory() && !PACKAGES.test(entry.name) && enters(path)) yield* secretsIn(path, enters);
  }
}
