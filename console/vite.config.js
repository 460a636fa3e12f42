export default {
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
