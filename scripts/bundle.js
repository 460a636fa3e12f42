// Joins what tsc has written to dist/ into a few files, since loading hundreds of modules one by one doubles a cold
// start. Packages stay outside, where `npm audit` and `overrides` reach them.
import { readFileSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { build } from 'rolldown';

const OUT = resolve('dist/bundle');
const PEERS = Object.keys(JSON.parse(readFileSync('package.json', 'utf8')).peerDependencies);
const OPTIONAL = `'(?:${PEERS.join('|')})(?:/[^']*)?'`;

/** Large, and a worker goes on without it, so an app's bundle leaves it in node_modules. */
const LEFT_OUT = /import\(('pg-boss'|'html-encoding-sniffer')\)/g;

/** An app's bundler that writes CommonJS leaves `import.meta` empty. */
const HERE = `(import.meta.url ?? toUrl(__filename))`;
const HELPERS = `import { fileURLToPath as toPath, pathToFileURL as toUrl } from 'node:url';\n`;

/** Modules that start a thread or a process find its script beside their own file in dist/, and not in the bundle. */
function keepPlaces(code, file) {
  const place = (path) => `new URL(${JSON.stringify(relative(OUT, path).replaceAll('\\', '/'))}, ${HERE})`;
  return code.replaceAll(/import\.meta\.(url|dirname|filename)/g, (_, what) =>
    what === 'url' ? `${place(file)}.href` : `toPath(${place(what === 'dirname' ? dirname(file) : file)})`,
  );
}

/** Under plain Node there is no `require` here, so the second way is taken. */
const required = (name) =>
  `(() => { try { return require(${name}); } catch { return process.getBuiltinModule('module').createRequire(import.meta.url)(${name}); } })()`;

/**
 * An app's bundler cannot follow `createRequire`, and refuses an import of a package that is not installed. It takes
 * a `require` in a `try`, or an `import()` with a `catch`, if the package is there, and passes over it if not.
 */
const suitBundlers = (code) =>
  code
    .replaceAll(LEFT_OUT, 'import([$1].join())')
    .replaceAll(/createRequire\(import\.meta\.url\)\(('[^']+')\)/g, (_, name) => required(name))
    .replaceAll(new RegExp(`import\\(${OPTIONAL}\\)`, 'g'), '$&.catch((error) => Promise.reject(error))')
    .replaceAll(
      new RegExp(`^import (?:\\* as )?(.+) from (${OPTIONAL});`, 'gm'),
      (_, names, name) => `const ${names.replaceAll(' as ', ': ')} = ${required(name)};`,
    );

function transform(code, file) {
  if (file.startsWith('\0')) return null;
  const changed = keepPlaces(suitBundlers(code), file);
  return changed === code ? null : HELPERS + changed;
}

await build({
  input: { index: 'dist/index.js', testing: 'dist/testing/index.js', cli: 'dist/app/cli/main.js' },
  platform: 'node',
  external: (id) => /^(?![./\0#]|[A-Za-z]:)/.test(id),
  plugins: [{ name: 'longrein', transform }],
  output: {
    dir: OUT,
    cleanDir: true,
    polyfillRequire: false,
    comments: { legal: true, annotation: false, jsdoc: false },
    // All that the library loads at its start is one file.
    codeSplitting: { groups: [{ name: 'core', test: (file) => file === resolve('dist/index.js') }] },
  },
});
