// An answer under review is for those who may decide, and not yet for the user who asked.
import { isLocal, type User } from '../../base/identity.ts';
import { isRecord } from '../../base/json.ts';
import { isGranted, type Roles } from '../../base/permissions.ts';
import type { KernelApi } from '../../kernel/api/harness.ts';
import { viewThrough } from '../../kernel/api/view-through.ts';
import type { RunEvent } from '../../kernel/runtime/records.ts';
import type { Wait } from '../../kernel/runtime/run.ts';
import { DECIDE } from '../../kernel/runtime/verdicts.ts';
import type { GuardrailEvent } from './events.ts';

const holdsAnswer = ({ kind, tool, args }: { kind: string; tool?: string; args?: unknown }): boolean =>
  kind === 'review' && tool === undefined && isRecord(args) && 'output' in args;

const withoutAnswer = (wait: Wait): Wait => (holdsAnswer(wait) ? ({ ...wait, args: undefined } as Wait) : wait);

function eventsWithoutAnswer(event: RunEvent<GuardrailEvent>): RunEvent<GuardrailEvent>[] {
  if (event.type === 'guardrail.held') return [];
  if (event.type === 'model.consulted') return [{ ...event, reply: undefined }];
  if (event.type === 'guardrail.judged' && event.stage === 'output') return [{ ...event, reason: undefined }];
  if (event.type !== 'wait.opened' || !holdsAnswer(event.wait)) return [event];
  return [{ ...event, wait: { ...event.wait, args: undefined, input: undefined } }];
}

export function hideHeldAnswers(roles: Roles, viewer: User | undefined, base: KernelApi): Partial<KernelApi> {
  const maySee = (reader: User | undefined): boolean =>
    !reader || (!viewer && isLocal(reader)) || isGranted(roles, reader, DECIDE);
  const api = viewThrough<GuardrailEvent>(base, viewer, {
    run: (run, reader) => (maySee(reader) ? run : { ...run, waits: run.waits.map(withoutAnswer) }),
    events: (events) => (maySee(viewer) ? events : events.flatMap(eventsWithoutAnswer)),
  });
  if (maySee(viewer)) return api;
  return {
    ...api,
    waits: { ...base.waits, list: async (filter) => (await base.waits.list(filter)).map(withoutAnswer) },
  };
}
