// Plays a case's turns in one dry run's session.
import { codeOf, messageOf } from '../../base/errors.ts';
import { LOCAL_USER } from '../../base/identity.ts';
import { jsonOrText } from '../../base/json.ts';
import { randomHex } from '../../kernel/runtime/addresses.ts';
import { DRY_RUN_SESSION } from '../../kernel/runtime/dry-runs.ts';
import type { Decision, Run } from '../../kernel/runtime/run.ts';
import { addUsage } from '../../models/model.ts';
import type { CheckedCase, CheckedTurn, MadeCall } from './cases.ts';
import { findFaults } from './checks.ts';
import { casesInPlay } from './dry-run-task.ts';
import type { EvalsHost } from './host.ts';
import { readRecording } from './recording.ts';

/** The mistakes of a case, or of the agent, that leave a decision undone. */
const REFUSALS = new Set<unknown>(['forbidden', 'invalid_decision', 'invalid_user', 'wait_closed', 'already_decided']);

export const turnsOf = ({ input, attachments, turns = [] }: CheckedCase): CheckedTurn[] =>
  input === undefined ? turns : [{ input, attachments }, ...turns];

export const taskOf = ({ agent, workflow, user }: CheckedCase) => ({
  agent,
  workflow,
  ...(user && { user }),
  session: DRY_RUN_SESSION + randomHex(12),
});

async function callsOf(host: EvalsHost, runId: string): Promise<MadeCall[]> {
  const row = await host.runtime.records.findRun(runId);
  return [...(row ? (await readRecording(host, row)).calls.values() : [])].map(({ state }) => ({
    tool: state.tool,
    args: state.input ?? jsonOrText(state.arguments),
    ran: state.attempts > 0,
  }));
}

/** Gives the run that goes on, or what kept it from that. */
async function decide(
  { harness }: EvalsHost,
  given: CheckedCase,
  last: Run,
  turn: Extract<CheckedTurn, { decide: string }>,
) {
  const { decide: action, expect: _, user: named, ...rest } = turn;
  const asker = given.user ?? LOCAL_USER;
  // A child's waits show only on the run, and those of earlier turns only in the list.
  const waits = [...(await harness().waits.list({ session: last.session, user: asker })).toReversed(), ...last.waits];
  const wait = waits.find(({ actions }) => actions.length > 0);
  if (!wait) return `There is nothing to ${action}.`;
  const user =
    named ?? (action === 'withdraw' || (wait.kind === 'approval' && wait.confirm === 'user') ? asker : undefined);
  try {
    return await harness().decide(wait.id, { action, ...rest, ...(user ? { user } : { operator: true }) } as Decision);
  } catch (error) {
    if (REFUSALS.has(codeOf(error))) return messageOf(error);
    throw error;
  }
}

/** `run` is the last one, with the steps and the cost of all. `faults` are those of the turns' own checks. */
export async function playCase(host: EvalsHost, given: CheckedCase) {
  const harness = host.harness();
  const task = taskOf(given);
  const played = new Map<string, { run: Run; calls: MadeCall[] }>();
  const [faults, transcript] = [[] as string[], [] as object[]];
  let last!: Run;
  casesInPlay.set(task.session, { results: given.results });
  try {
    if (given.messages)
      await harness.sessions.import({
        session: task.session,
        user: given.user ?? LOCAL_USER,
        messages: given.messages,
      });
    for (const [index, turn] of turnsOf(given).entries()) {
      const more = 'decide' in turn || !turn.attachments ? {} : { attachments: turn.attachments };
      const outcome =
        'decide' in turn
          ? await decide(host, given, last, turn)
          : await harness.execute({ ...task, input: turn.input, ...more });
      const atTurn = (fault: string): string => `Turn ${index + 1}: ${fault}`;
      if (typeof outcome === 'string') {
        faults.push(atTurn(outcome));
        break;
      }
      last = await harness.runs.get(outcome.id);
      const calls = await callsOf(host, last.id);
      played.set(last.id, { run: last, calls });
      transcript.push({ ...('decide' in turn ? { decision: turn.decide } : { input: last.input }), answer: last.text });
      if (turn.expect) faults.push(...(await findFaults(turn.expect, last, calls)).map(atTurn));
    }
  } finally {
    casesInPlay.delete(task.session);
  }
  const runs = [...played.values()].map(({ run }) => run);
  const run = {
    ...last,
    steps: runs.reduce((sum, { steps }) => sum + steps, 0),
    usage: runs.map(({ usage }) => usage).reduce(addUsage),
  };
  return { run, calls: [...played.values()].flatMap(({ calls }) => calls), faults, earlier: transcript.slice(0, -1) };
}
