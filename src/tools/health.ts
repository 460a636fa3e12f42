import { ToolError } from '../base/errors.ts';
import type { Breaker } from '../base/resilience/breaker.ts';
import { isTransient } from '../base/resilience/retry.ts';

/**
 * Runs one try and tells the breaker how it went. Only timeouts and passing faults count as failures: were a refusal
 * or a bug on odd arguments to count, one user could shut the tool for everyone.
 */
export async function watchHealth(
  breaker: Breaker,
  signal: AbortSignal,
  work: () => unknown,
  onOpen?: () => void,
): Promise<unknown> {
  function fail(): void {
    const wasOpen = breaker.isOpen;
    breaker.failed();
    if (breaker.isOpen && !wasOpen) onOpen?.();
  }
  // A tool that hangs never throws.
  function onAbort(): void {
    if (isTransient(signal.reason)) fail();
  }
  signal.addEventListener('abort', onAbort);
  try {
    const value = await work();
    if (!signal.aborted) breaker.succeeded();
    return value;
  } catch (error) {
    if (signal.aborted) throw error;
    if (isTransient(error)) fail();
    else if (error instanceof ToolError) breaker.succeeded();
    throw error;
  } finally {
    signal.removeEventListener('abort', onAbort);
  }
}
