// Loaded before all else, since an old Node would otherwise fail later, on some method that it lacks.
import { LongreinError } from './errors.ts';

const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);

if (major < 22 || (major === 22 && minor < 19)) {
  throw new LongreinError(
    'unsupported_node',
    `Longrein needs Node 22.19 or later, and this is ${process.versions.node}.`,
    'Give this project its own with `npm install --save-dev node@24`, then start it with `npx` or from an npm script.',
  );
}
