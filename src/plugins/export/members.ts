import type { User } from '../../base/identity.ts';
export interface ExportMembers {
  /** A zip of all that `erase` would remove. */
  export(user: User): Promise<Uint8Array>;
}
