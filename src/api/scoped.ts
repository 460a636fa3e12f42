// `harness.as(user)`: the one place where the API is limited to one user.
import { LongreinError } from '../errors.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { User } from '../security/identity.ts';
import type { Harness } from './harness.ts';

export function scopedApi(_kernel: Harness, _runtime: Runtime, _viewer: User): Partial<Harness> {
  throw new LongreinError('not_built', '`as` is not built yet.', 'Wait for it.');
}
