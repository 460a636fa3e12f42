// Joins what tsc has written to dist/ into a few files, since loading some 250 modules one by one doubles a cold start.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { build } from 'rolldown';

const OUT = resolve('dist/bundle');

/**
 * Installed, these take over 50 MB, mostly in maps, types and second builds, and Ajv is some 90 files to load at a
 * start. Each is still loaded on first use.
 */
const BUILT_IN =
  /^(@modelcontextprotocol\/|@ai-sdk\/(anthropic|google)$|@apidevtools\/|@valibot\/|pg-boss$|ajv(-formats)?(\/|$))/;

const isPackage = (id) => /^(?![./\0#]|[A-Za-z]:)/.test(id);
const packageFolderOf = (file) => /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(file)?.[0];
const isOurs = (file) => !relative('.', file).includes('node_modules');

/** What a built-in package needs is built in too, at the version that it asks for, but for these. */
const SHARED = /^(zod|undici|pg)(\/|$)/;
const external = (id, importer) => (isOurs(importer ?? '.') ? isPackage(id) && !BUILT_IN.test(id) : SHARED.test(id));

/** Modules that start a thread or a process find its script beside their own file in dist/, and not in the bundle. */
const keepPlaces = {
  name: 'keep-places',
  transform(code, file) {
    if (!isOurs(file) || file.startsWith('\0')) return null;
    const place = (path) => `new URL(${JSON.stringify(relative(OUT, path).replaceAll('\\', '/'))}, import.meta.url)`;
    const placed = code.replaceAll(/import\.meta\.(url|dirname|filename)/g, (_, what) =>
      what === 'url' ? `${place(file)}.href` : `toPath(${place(what === 'dirname' ? dirname(file) : file)})`,
    );
    return placed === code ? null : `import { fileURLToPath as toPath } from 'node:url';\n${placed}`;
  },
};

function licenceOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  if (!license && files.length === 0) throw new Error(`${name} names no licence, so it cannot be built in.`);
  const texts = files.map((file) => readFileSync(join(folder, file), 'utf8').trim());
  return [`==== ${name} ${version} (${license})`, ...texts].join('\n\n');
}

const shipLicences = {
  name: 'ship-licences',
  generateBundle(_options, chunks) {
    const files = Object.values(chunks).flatMap((chunk) => chunk.moduleIds ?? []);
    const licences = new Set(files.flatMap((file) => (isOurs(file) ? [] : licenceOf(packageFolderOf(file)))));
    this.emitFile({ type: 'asset', fileName: 'LICENSES.txt', source: [...licences].toSorted().join('\n\n') });
  },
};

await build({
  input: { index: 'dist/index.js', testing: 'dist/testing/index.js', cli: 'dist/app/cli/main.js' },
  platform: 'node',
  external,
  plugins: [keepPlaces, shipLicences],
  output: {
    dir: OUT,
    cleanDir: true,
    comments: { legal: true, annotation: false, jsdoc: false },
    // All that the library loads at its start is one file.
    codeSplitting: { groups: [{ name: 'core', test: (file) => file === resolve('dist/index.js') }] },
  },
});
