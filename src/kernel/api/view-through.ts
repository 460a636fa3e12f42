// Passes all that the API says of runs through a view.
import { LOCAL_USER, type User } from '../../base/identity.ts';
import { isRecord } from '../../base/json.ts';
import type { RunEvent } from '../runtime/records.ts';
import type { LiveEvent, Run, Task } from '../runtime/run.ts';
import { RunStream } from '../runtime/stream.ts';
import type { KernelApi, Listening } from './harness.ts';

/** `reader` is the user for whom the call was made. Without one it is the operator. */
export type View<Events = never> = {
  run(run: Run, reader: User | undefined): Run | Promise<Run>;
  /** `runId` is given where the run is the reader's own. */
  live?(event: LiveEvent, reader: User | undefined, runId?: string): LiveEvent;
  /** `Events` are those of plug-ins that the view tells apart. */
  events(events: RunEvent<Events>[], runId: string): RunEvent<Events>[] | Promise<RunEvent<Events>[]>;
};

export function viewThrough<Events>(base: KernelApi, viewer: User | undefined, view: View<Events>) {
  const shown = async (pending: Promise<Run>, reader = viewer) => (await view.run(await pending, reader)) as never;
  const askerOf = (task: Task): User => viewer ?? task?.user ?? LOCAL_USER;

  function listening<Options extends Listening>(options: Options | undefined, reader = viewer): Options | undefined {
    const onEvent = options?.onEvent;
    if (!onEvent) return options;
    return { ...options, onEvent: (event: LiveEvent) => onEvent(view.live?.(event, reader) ?? event) };
  }

  return {
    execute: (task) => shown(base.execute(task), askerOf(task)),
    submit: (task) => shown(base.submit(task), askerOf(task)),
    stream(task) {
      const [inner, reader] = [base.stream(task), askerOf(task)];
      let { runId } = inner;
      function live(event: LiveEvent): LiveEvent {
        // It is another if the message has joined one.
        if (event.type === 'run.started') ({ runId } = event);
        return view.live?.(event, reader, runId) ?? event;
      }
      return RunStream.through(inner, live, (outcome) => shown(outcome, reader));
    },
    resume: (runId, options) => shown(base.resume(runId, listening(options))),
    decide(waitId, decision, options): Promise<Run> {
      const reader = viewer ?? (isRecord(decision) && 'user' in decision ? decision.user : undefined);
      return shown(base.decide(waitId, decision, listening(options, reader)), reader);
    },
    cancel: (runId) => shown(base.cancel(runId)),
    async callback(token, outcome) {
      const settled = await base.callback(token, outcome);
      return settled.run ? { ...settled, run: await view.run(settled.run, viewer) } : settled;
    },
    runs: {
      ...base.runs,
      get: (id) => shown(base.runs.get(id)),
      list: async (filter) => Promise.all((await base.runs.list(filter)).map(async (run) => view.run(run, viewer))),
      events: async (id) => (await view.events(await base.runs.events(id), id)) as RunEvent[],
    },
  } satisfies Partial<KernelApi>;
}
