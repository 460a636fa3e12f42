// What a drill takes from a recorded run: its task, and what models and people answered.
import { LongreinError } from '../../base/errors.ts';
import { toText } from '../../base/json.ts';
import type { Message } from '../../base/messages/message.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { EventOf, OpenedWait, Verdict } from '../../kernel/runtime/events.ts';
import type { Answer } from '../../kernel/runtime/middleware.ts';
import { runNotFound } from '../../kernel/runtime/records.ts';
import type { RunStatus, Task } from '../../kernel/runtime/run.ts';
import type { RunArtifacts } from '../artifacts/run-artifacts.ts';
import { attachmentsOf, contextEvents } from '../context/events.ts';
import { readRecording } from '../evals/recording.ts';
import { maskingEvents } from '../masking/events.ts';
import type { Masker } from '../masking/masker.ts';

export type ScriptNeeds = { masker?: Masker; artifactsOf(this: void, host: Host): RunArtifacts };

/** The run's own part, or a child's. Placeholders hold in one store only, so it has the real values. */
export type Part = {
  name: string;
  input: string;
  answers: Answer[];
  sideAnswers: EventOf<'model.consulted'>[];
  /** Its attachments, and then what its calls stored. */
  artifactIds: string[];
};

export type Script = {
  task: Task;
  status: RunStatus;
  history: Message[];
  variables: [key: string, json: string][];
  parts: Part[];
  verdicts: { wait: OpenedWait; verdict: Verdict }[];
};

export async function readScript(host: Host, { masker, artifactsOf }: ScriptNeeds, runId: string): Promise<Script> {
  const [parts, verdicts]: [Part[], Script['verdicts']] = [[], []];

  async function read(id: string) {
    const row = await host.runtime.records.findRun(id);
    if (!row) throw runNotFound(id);
    const recording = await readRecording(host, row);
    const { task, events, steps, state } = recording;
    const restore = <T>(value: T): T => masker?.restore(value, maskingEvents.of(state)) ?? value;
    const stored = events.flatMap((event) => (event.type === 'artifact.stored' ? [event.artifact] : []));
    parts.push({
      name: task.name,
      input: toText(restore(task.input)),
      answers: steps.map(({ answer: { model, text, calls = [], usage } }) => restore({ model, text, calls, usage })),
      sideAnswers: restore(events.filter((event) => event.type === 'model.consulted')),
      artifactIds: [...attachmentsOf(task), ...stored].map((artifact) => artifact.id),
    });
    const opened = new Map<string, OpenedWait>();
    for (const event of events) {
      if (event.type === 'child.started') await read(event.child.runId);
      if (event.type === 'wait.opened') opened.set(event.wait.id, event.wait);
      const wait = event.type === 'wait.closed' && opened.get(event.waitId);
      if (wait) verdicts.push({ wait, verdict: event.verdict });
    }
    return { ...recording, restore, owner: row.owner };
  }

  const { task, run, folder, before, restore, owner } = await read(runId);
  if (run.status !== 'completed')
    throw new LongreinError('invalid_task', `The run ${runId} is ${run.status}.`, 'Drill one that has completed.');
  const attachments = await Promise.all(
    attachmentsOf(task).map(async ({ id, name, mediaType, schema }) => {
      const { data } = await artifactsOf(host).store.get(owner, id);
      return { name, mediaType, schema, data };
    }),
  );
  const earlier = folder.stateAfter(before);
  return {
    task: {
      [task.kind]: task.name,
      input: task.input,
      user: task.user,
      // A trial's jumps in time and its repeats must not end the run.
      limits: { ...task.limits, time: Infinity, toolCalls: Infinity, toolCallsPerMinute: Infinity },
      ...(attachments.length > 0 && { attachments }),
    },
    status: run.status,
    history: restore(earlier.history.map((message) => ({ ...message, attachments: undefined }))),
    variables: [...contextEvents.of(earlier).variables],
    parts,
    verdicts,
  };
}
