// For `node --import`: prints the size of all the code that the program has loaded.
import { statSync } from 'node:fs';
import { registerHooks } from 'node:module';

let bytes = 0;
registerHooks({
  load(url, context, next) {
    if (url.startsWith('file:')) bytes += statSync(new URL(url)).size;
    return next(url, context);
  },
});
process.on('exit', () => console.log(`Loaded ${bytes} bytes.`));
