// Runs a script once without a fault, and then once with each fault that its commits and its writes allow.
import * as z from 'zod';
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { objectSource } from '../../base/config/source.ts';
import { LongreinError } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import type { Assembly } from '../../kernel/plugin/host.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { type Found, judge, judgeBaseline } from './findings.ts';
import type { Fault } from './probe.ts';
import { readScript, type ScriptNeeds } from './script.ts';
import { type Outcome, runTrial } from './trial.ts';
import type { DrillFinding, DrillReport, DrillSetup } from './types.ts';

export type Needs = ScriptNeeds & {
  deploy(this: void, config: unknown, options: { deferKeys: true }): Promise<Assembly>;
};

const setupSchema = z.strictObject({
  config: field.readAs('a config whose tools reach test services, or its path', (value) =>
    isRecord(value) || typeof value === 'string' ? value : undefined,
  ),
  effects: field.fn<DrillSetup['effects']>(),
  reset: field.fn<() => unknown>().optional(),
  accept: field.listOf(field.name).optional(),
});

function* faultsOf({ commits, calls }: Outcome): Generator<[Fault, string]> {
  const writes = [...calls].filter(([, { effect, returned }]) => effect !== 'read' && returned);
  for (const [at, { name }] of writes) {
    yield [{ kind: 'lost-reply', at }, `the reply of ${name} is lost`];
    yield [{ kind: 'lost-request', at }, `the request of ${name} is lost`];
    yield [{ kind: 'late', at }, `${name} arrives after its deadline`];
  }
  for (let at = 1; at <= commits; at++) {
    yield [{ kind: 'crash-before', at }, `a crash before commit ${at}`];
    yield [{ kind: 'crash-after', at }, `a crash after commit ${at}`];
  }
  for (const [at, { step }] of writes) if (step) yield [{ kind: 'refusal', at }, `the step ${step} fails`];
  if (writes.some(([, { hasOnce }]) => hasOnce)) yield [{ kind: 'second-session' }, 'a second session asks the same'];
}

function checkBaseline({ run, calls }: Outcome): void {
  if (run.status !== 'completed') {
    const problem = `Without any fault, the run is ${run.status} under the test config. ${run.error?.message ?? ''}`;
    throw new LongreinError('drill_mismatch', problem.trim(), 'Give the test services the records that the run needs.');
  }
  if (calls.values().some(({ changes }) => changes !== 0)) return;
  const made = calls.values().find(({ effect, returned }) => effect !== 'read' && returned);
  if (made)
    throw new LongreinError(
      'drill_mismatch',
      `${made.name} was really called and succeeded, but what \`effects\` counts did not change.`,
      'Check which service the test config reaches. If it is a live one, undo that write there.',
    );
  const failed = calls.values().find(({ error }) => error !== undefined);
  throw new LongreinError(
    'drill_mismatch',
    `No call of the run changed what \`effects\` counts.${failed ? ` ${failed.name} failed: ${failed.error}` : ''}`,
    'Choose a run with a write, and count at the services that the test config reaches.',
  );
}

export async function drill(host: Host, needs: Needs, runId: string, given: DrillSetup): Promise<DrillReport> {
  const { config, effects, reset, accept = [] } = check(setupSchema, given, objectSource('setup'), 'invalid_options');
  const script = await readScript(host, needs, runId);
  const deployed = await needs.deploy(config, { deferKeys: true });
  // A trial must neither take customers' messages nor post cards to staff.
  const assembly = { ...deployed, plugins: deployed.plugins.filter(({ name }) => name !== 'channels') };

  async function count(): Promise<number> {
    const counted = await effects();
    if (Array.isArray(counted)) return counted.length;
    if (Number.isFinite(counted)) return Number(counted);
    throw new LongreinError('invalid_options', '`effects` gave no number and no list.', 'Return how many there are.');
  }
  const findings = new Map<string, DrillFinding>();
  let trials = 0;
  async function attempt(fault: Fault): Promise<Outcome> {
    trials++;
    await reset?.();
    return runTrial(assembly, script, count, fault);
  }
  function note(all: Iterable<Found>, trial: string): void {
    for (const each of all) {
      const id = `${each.code} ${each.tool}`;
      if (!findings.has(id) && !accept.includes(each.tool)) findings.set(id, { ...each, trial });
    }
  }

  try {
    const baseline = await attempt({ kind: 'none' });
    checkBaseline(baseline);
    note(judgeBaseline(baseline), 'no fault');
    for (const [fault, trial] of faultsOf(baseline)) note(judge(await attempt(fault), baseline, fault), trial);
    return { runId, ok: findings.size === 0, trials, findings: [...findings.values()] };
  } finally {
    await assembly.tools.close();
  }
}
