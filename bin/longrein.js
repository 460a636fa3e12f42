#!/usr/bin/env node
// This file must load on an old Node too, in order to say how to get a newer one.
void import('../dist/supported-node.js').then(
  () => import('../dist/bundle/cli.js').then(({ main }) => main(process.argv)),
  (error) => {
    console.error(error.message);
    process.exitCode = 1;
  },
);
