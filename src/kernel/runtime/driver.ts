import { problemOf } from '../../base/errors.ts';
import { giveWay } from '../../base/give-way.ts';
import { advanceCall } from './call/advance.ts';
import { isOutrun } from './call/failure.ts';
import { unread } from './call/parking.ts';
import { askPerson, isOutcomeUnknown } from './call/unknown-outcome.ts';
import { type Command, isUnderReview, MODEL, pauseOrMakeWay, WAIT_FOR_WORK } from './commands.ts';
import { compensates } from './compensation.ts';
import type { Ending, JournalEvent } from './events.ts';
import { limitReached } from './limits.ts';
import { makeWay } from './make-way.ts';
import { needsPreparation, prepareRun } from './preparation.ts';
import { parkingCommand } from './quarantine.ts';
import { restoreCommand } from './restored.ts';
import { AwaitsReview, Halt, RunScope, type Producer, type Services } from './scope.ts';
import type { Session } from './session.ts';
import type { RunState } from './state.ts';

/** In `busy`, stands for the model or the preparation of the run. Calls stand there by their ids. */
const THINKING = 'thinking';

/**
 * Carries out a producer's commands until the run ends, pauses or is handed back. It never waits for a commit:
 * the call pipeline does so before a tool starts. Recovery is this same loop on a journal that it did not start.
 */
export async function driveRun(services: Services, session: Session, run: RunState): Promise<void> {
  const scope = new RunScope(services, session, run);
  const busy = new Set<string>();
  let producer: Producer | undefined;
  let cancelTimeLimit = (): void => {};

  function halt(ending: Ending): void {
    if (!run.halt && session.isWritable) session.append({ type: 'run.halted', ending });
  }

  function fail(error: unknown): void {
    // Work that we interrupted ends by throwing, and that says nothing new.
    if (scope.stopping.aborted || error instanceof AwaitsReview) return;
    halt(error instanceof Halt ? error.ending : { status: 'failed', error: problemOf(error) });
  }

  function launch(name: string, work: Promise<void>): void {
    busy.add(name);
    void work.then(undefined, fail).then(() => {
      busy.delete(name);
      session.wake();
    });
  }

  function watchTimeLimit(): void {
    cancelTimeLimit();
    const { time } = run.limits;
    if (time === undefined) return;
    if (run.activeMs >= time) halt(limitReached('time', time));
    else cancelTimeLimit = services.clock.after(time - run.activeMs, () => halt(limitReached('time', time)));
  }

  function observe(event: JournalEvent): void {
    if (run.halt) scope.stop('now');
    else if (event.type === 'run.resumed') watchTimeLimit();
  }

  function nextCommand(): Command {
    if (run.halt) return busy.size > 0 ? WAIT_FOR_WORK : { type: 'finish', ending: run.halt };
    if (busy.has(THINKING)) return WAIT_FOR_WORK;
    try {
      const restored = run.task.restoredFrom && restoreCommand(session.state, run);
      if (restored) return restored;
      const parking = parkingCommand(scope);
      if (parking) return parking;
      producer ??= services.producerFor(scope);
      if (isUnderReview(session.state)) return busy.size > 0 ? WAIT_FOR_WORK : pauseOrMakeWay(session.state, run);
      return needsPreparation(scope) ? MODEL : producer.next(busy);
    } catch (error) {
      fail(error);
      return nextCommand();
    }
  }

  function finish(ending: Ending): void {
    // An unknown outcome belongs to the session, and outlives the run.
    for (const call of run.calls.slice()) {
      if (call.phase === 'answered') session.append({ type: 'tool.finished', callId: call.id, result: unread(call) });
      else if (isOutcomeUnknown(call)) askPerson(scope, call);
    }
    const last = services.middleware.ending.reduce((so, handler) => handler(scope, so), ending);
    session.append({ type: 'run.ended', runId: run.task.runId, ending: last });
  }

  const raced = run.calls.filter(({ phase, entry }) => phase === 'started' && entry?.keys.length);
  session.observers.add(observe);
  try {
    const { revision } = services;
    if (revision && revision !== run.task.revision) session.append({ type: 'run.revised', revision });
    watchTimeLimit();
    for (;;) {
      if (session.isLarge) await giveWay();
      if (session.writer.failure) throw session.writer.failure.error;
      // A run moves to a tagged worker only when nothing else is in flight, so that two tags cannot toss it about.
      const mustMove = session.awaitedTags.size > 0 && session.awaitedTags.size >= busy.size;
      if ((services.closing.aborted || mustMove) && !run.halt) {
        scope.stop('gently');
        if (busy.size === 0) return session.append({ type: 'run.handedBack' });
        await session.changed();
        continue;
      }

      const command = nextCommand();
      switch (command.type) {
        case 'model':
          if (producer) launch(THINKING, needsPreparation(scope) ? prepareRun(scope, producer) : producer.think());
          break;
        case 'call':
          if (producer)
            launch(command.call.id, advanceCall(scope, producer, command.call, command.screenOnly === true));
          break;
        case 'wait':
          if (command.open) scope.openWait(command.open);
          else if (command.on === 'outside') return session.append({ type: 'run.paused' });
          else await session.changed();
          break;
        case 'make-way':
          return finish(makeWay(scope));
        case 'finish':
          if (!raced.some((call) => call.phase === 'started'))
            return compensates(session, run, command.ending) ? undefined : finish(command.ending);
          // One that lost its key never ran, so nobody is to be asked whether it did.
          for (const call of raced.splice(0)) if (call.phase === 'started') await isOutrun(scope, call);
      }
    }
  } finally {
    session.observers.delete(observe);
    cancelTimeLimit();
    scope.end(busy.size > 0);
  }
}
