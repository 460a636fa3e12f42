// Ends what `onEvent` hears as a stream ends. It lies outside the plug-ins, so it shows the run as the caller gets it.
import { messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import { lastEventsOf, type LiveEvent, type Run } from '../runtime/run.ts';
import type { KernelApi, Listening } from './harness.ts';

export function withClosingEvents(api: KernelApi, log: Log): KernelApi {
  async function closing<Options extends Listening>(options: Options, goOn: (options: Options) => Promise<Run>) {
    let listener = options.onEvent;
    function onEvent(event: LiveEvent): void {
      const hear = listener;
      // One that throws is not put back.
      listener = undefined;
      hear?.(event);
      listener = hear;
    }
    const run = await goOn({ ...options, onEvent });
    try {
      for (const event of lastEventsOf(run)) onEvent(event);
    } catch (error) {
      const message = `onEvent threw at the end of this run: ${messageOf(error)}`;
      log({ level: 'error', code: 'listener_failed', message, runId: run.id, error });
    }
    return run;
  }

  return {
    ...api,
    resume: (runId, options) =>
      options?.onEvent ? closing(options, (own) => api.resume(runId, own)) : api.resume(runId, options),
    decide: (waitId, decision, options) =>
      options?.onEvent
        ? closing(options, (own) => api.decide(waitId, decision, own))
        : api.decide(waitId, decision, options),
  };
}
