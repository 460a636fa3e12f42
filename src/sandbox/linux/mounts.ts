// A view of the file system, as arguments of bubblewrap.
import { existsSync, lstatSync, readlinkSync } from 'node:fs';
import { holds, isFolder, type View } from '../view.ts';

// Not all of /etc: as root, a tool would read /etc/shadow and the host's private keys.
const IN_ETC =
  'alternatives fonts group passwd localtime ld.so.cache mime.types protocols services ' +
  'ssl/certs ssl/cert.pem ssl/openssl.cnf pki/ca-trust pki/tls/certs ca-certificates';
const SYSTEM = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/nix/store'].concat(
  IN_ETC.split(' ').map((name) => `/etc/${name}`),
);

type Mount = { path: string; words: string[]; shows?: boolean };

/** `own` are the sandbox's own mounts, such as /proc, by their paths. */
export function mountArguments(view: View, own: Record<string, string[]>): string[] {
  const bind = (how: string) => (path: string) => ({ path, words: [how, path, path], shows: true });
  const system = SYSTEM.filter((path) => existsSync(path));
  const isMerged = (path: string): boolean => path.lastIndexOf('/') === 0 && lstatSync(path).isSymbolicLink();
  const wanted: Mount[] = [
    ...system.filter((path) => !isMerged(path)).map(bind('--ro-bind')),
    ...Object.entries(own).map(([path, words]) => ({ path, words })),
    ...view.read.map(bind('--ro-bind')),
    ...view.write.map(bind('--bind')),
  ];
  const masks = view.hidden.map((path) => ({
    path,
    words: isFolder(path) ? ['--tmpfs', path] : ['--ro-bind', '/dev/null', path],
  }));

  // A folder comes before what it holds, so that the most exact word on a path stands.
  const mounts: Mount[] = [];
  const isShown = (path: string): boolean => mounts.findLast((each) => holds(each.path, path))?.shows === true;
  for (const mount of [...wanted, ...masks].toSorted((a, b) => a.path.length - b.path.length)) {
    if (wanted.includes(mount) || isShown(mount.path)) mounts.push(mount);
  }

  const links = new Map<string, string>();
  const merged = system.filter(isMerged).map((path) => [path, readlinkSync(path)] as const);
  for (const [path, target] of [...merged, ...view.links].toSorted(([a], [b]) => a.length - b.length)) {
    if (!isShown(path) && !links.keys().some((link) => holds(link, path))) links.set(path, target);
  }
  const emptied = mounts.filter((mount) => !wanted.includes(mount) && mount.words[0] === '--tmpfs');
  return [
    ...mounts.flatMap(({ words }) => words),
    ...[...links].flatMap(([path, target]) => ['--symlink', target, path]),
    ...[...emptied.map(({ path }) => path), '/dev', '/'].flatMap((path) => ['--remount-ro', path]),
  ];
}
