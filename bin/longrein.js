#!/usr/bin/env node
// Node 22 calls its SQLite experimental, about which a user of this command can do nothing.
const emitWarning = process.emitWarning.bind(process);
process.emitWarning = (warning, ...rest) => {
  if (!String(warning).startsWith('SQLite is an experimental feature')) emitWarning(warning, ...rest);
};

// This file must load on an old Node too, in order to say how to get a newer one.
void import('../dist/base/supported-node.js').then(
  () => import('../dist/bundle/cli.js').then(({ main }) => main(process.argv)),
  (error) => {
    console.error(error.message);
    process.exitCode = 1;
  },
);
