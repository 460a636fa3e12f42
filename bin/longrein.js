#!/usr/bin/env node
// This file must load on an old Node too, in order to say how to get a newer one.
const [major, minor] = process.versions.node.split('.').map(Number);

if (major < 22 || (major === 22 && minor < 19)) {
  console.error(
    `Longrein needs Node 22.19 or later, and this is ${process.versions.node}. To give this project its own, run:\n\n` +
      '  npm install --save-dev node@24\n\nThen start Longrein with `npx longrein` or from an npm script.',
  );
  process.exitCode = 1;
} else {
  void import('../dist/bundle/cli.js').then(({ main }) => main(process.argv));
}
