import { setImmediate } from 'node:timers/promises';

/** Enough turns of the event loop for all that waits for nothing but the last round. */
const TURNS_PER_ROUND = 5;

/**
 * Makes these methods of a database answer in rounds: what is asked before a round starts is answered together, as if
 * the network were very slow. So `rounds` counts the round trips that stand in a row, whatever the machine's load.
 */
export function inLockstep(database: object, methods: string[]) {
  const count = { rounds: 0, calls: 0 };
  let next: { start: Promise<void>; end: Promise<void>; answers: Promise<unknown>[] } | undefined;
  let last = Promise.resolve();

  function newRound() {
    const answers: Promise<unknown>[] = [];
    const start = last.then(async () => {
      for (let turn = 0; turn < TURNS_PER_ROUND; turn++) await setImmediate();
      next = undefined;
    });
    last = start.then(() => Promise.allSettled(answers)).then(() => count.rounds++);
    return { start, end: last, answers };
  }

  const originals = methods.map((name) => [name, database[name]] as const);
  for (const [name, original] of originals) {
    database[name] = function (...args) {
      const { start, end, answers } = (next ??= newRound());
      const answer = start.then(() => original.apply(this, args));
      answers.push(answer);
      count.calls++;
      return end.then(() => answer);
    };
  }
  return Object.assign(count, { stop: () => Object.assign(database, Object.fromEntries(originals)) });
}
