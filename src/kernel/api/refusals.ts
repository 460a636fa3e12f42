import { codeOf } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import type { Services } from '../runtime/scope.ts';
import { recordAudit } from '../runtime/trail.ts';

const REFUSALS = new Set<unknown>(['forbidden', 'run_not_found', 'wait_not_found', 'wait_closed', 'invalid_token']);

/** Makes a refusal that belongs to no run leave a record all the same. */
export async function recordingRefusal<T>(
  services: Services,
  who: User | 'operator',
  action: string,
  object: unknown,
  attempt: () => Promise<T>,
): Promise<T> {
  try {
    return await attempt();
  } catch (error) {
    const reason = codeOf(error);
    if (REFUSALS.has(reason))
      await recordAudit(services, {
        who,
        action,
        object: String(object).slice(0, 200),
        verdict: 'refused',
        reason: String(reason),
      });
    throw error;
  }
}
