/** Vite would only warn, and the page would break in the browser. */
const noNode = {
  name: 'no-node',
  enforce: 'pre',
  resolveId(id, importer) {
    if (id.startsWith('node:')) this.error(`The console imports ${importer}, which needs ${id}.`);
  },
};

export default {
  plugins: [noNode],
  // Relative, so that the console works wherever the handler is mounted.
  base: './',
  build: {
    outDir: '../dist/console',
    emptyOutDir: true,
    chunkSizeWarningLimit: 800,
    rolldownOptions: { checks: { moduleLevelDirective: false } },
    license: { fileName: 'LICENSES.md' },
  },
};
