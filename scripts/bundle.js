// Joins what tsc has written to dist/ into a few files, since loading some 250 modules one by one doubles a cold start.
import { dirname, relative, resolve } from 'node:path';
import { build } from 'rolldown';

const OUT = resolve('dist/bundle');

/** Modules that start a thread or a process find its script beside their own file in dist/, and not in the bundle. */
const keepPlaces = {
  name: 'keep-places',
  transform(code, file) {
    const place = (path) => `new URL(${JSON.stringify(relative(OUT, path).replaceAll('\\', '/'))}, import.meta.url)`;
    const placed = code.replaceAll(/import\.meta\.(url|dirname|filename)/g, (_, what) =>
      what === 'url' ? `${place(file)}.href` : `toPath(${place(what === 'dirname' ? dirname(file) : file)})`,
    );
    return placed === code ? null : `import { fileURLToPath as toPath } from 'node:url';\n${placed}`;
  },
};

await build({
  input: { index: 'dist/index.js', testing: 'dist/testing/index.js', cli: 'dist/cli/main.js' },
  platform: 'node',
  external: /^(?![./]|[A-Za-z]:)/,
  plugins: [keepPlaces],
  output: {
    dir: OUT,
    cleanDir: true,
    comments: false,
    // All that the library loads at its start is one file.
    codeSplitting: { groups: [{ name: 'core', test: /dist[\\/]index\.js$/ }] },
  },
});
