import { messageOf } from '../base/errors.ts';
import { guestScript } from './guests.ts';
import { type Holding, noSandbox } from './launch.ts';
import { nodeHost } from './node-host.ts';
import { findPlatform } from './platform.ts';
import { policyOf, SANDBOX_TIMEOUT_MS } from './policy.ts';
import { scriptOf } from './revision-code.ts';
import { Worker } from './worker.ts';

/** Starts a real worker, with its limits and its filters, and says how each limit is held. */
export async function trySandbox(): Promise<readonly Holding[]> {
  const { holdings } = await findPlatform();
  const [path, folder] = [guestScript('run-code'), process.cwd()];
  const policy = policyOf({}, folder);
  const program = nodeHost(scriptOf(path), folder, policy);
  const worker = await Worker.start({ program, path, export: 'default', policy, timeoutMs: SANDBOX_TIMEOUT_MS });
  const timer = setTimeout(() => void worker.stop('did not start in time.'), SANDBOX_TIMEOUT_MS);
  try {
    await worker.loaded;
    return holdings;
  } catch (error) {
    throw noSandbox(
      `a trial worker failed: ${messageOf(error)}`,
      'Mend that cause, then check with `longrein doctor`.',
    );
  } finally {
    clearTimeout(timer);
    await worker.stop();
  }
}
