// Asking a model about a run that has ended: for its facts, or for its lesson.
import type { User } from '../../base/identity.ts';
import { clipToTokens, estimateTokens } from '../../base/messages/tokens.ts';
import { section } from '../../base/sections.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import { askModels } from '../../models/gateway.ts';
import { budgetAccount } from '../budgets/budgets.ts';
import { meterOf } from '../budgets/meter.ts';
import { shortForm } from '../masking/detection/placeholders.ts';
import type { MaskingState } from '../masking/events.ts';
import { Vault } from '../masking/vault.ts';
import type { Library } from './library.ts';
import { EXTRACTION, readExtraction } from './store/extraction.ts';
import type { Draft } from './store/memory.ts';
import { bindingOf, inSight } from './store/sight.ts';

/** `message` is masked. */
export type Job = {
  user: User;
  session: string;
  agent: string;
  runId: string;
  message: string;
  at: string;
  memoryScope?: string;
};

const PART_TOKENS = 1500;
const MOST_FIELDS = 50;
const TIMEOUT_MS = 60_000;

type Subject = { user: User; agent: string; runId: string; guards: MaskingState | undefined };
type Parts = Record<string, string | undefined>;

/** The run has ended, so the budgets pay for it, and its usage goes on the audit's record. */
export async function askAbout(
  { host }: Library,
  subject: Subject,
  instructions: string,
  parts: Parts,
): Promise<string> {
  const { deployment, journal } = host;
  const { user, agent, runId, guards } = subject;
  const swaps = { value: shortForm, placeholder: () => undefined };
  const mask = (text: string): string => host.masker?.scanner.swap(text, swaps, Vault.of(guards)?.known) ?? text;
  const lines = Object.entries(parts).flatMap(([name, text]) =>
    text ? `${name}: ${JSON.stringify(clipToTokens(mask(text), PART_TOKENS))}` : [],
  );
  const content = section('transcript', lines.join('\n'));
  const stopping = AbortSignal.timeout(TIMEOUT_MS);
  const payer = { services: host.runtime.services, stopping, append() {}, run: { task: { user, runId, name: agent } } };
  const accounts = (host.budgets ?? []).map((budget) => budgetAccount(host.database, payer, budget));
  const { text, model, usage } = await askModels(
    host.cheapRoutes?.length ? host.cheapRoutes : (deployment.agents.get(agent)?.routes ?? []),
    {
      instructions,
      messages: [{ role: 'user', content, note: true }],
      tools: [],
      settings: { maxOutputTokens: 4000 },
      inputTokens: estimateTokens(instructions + content),
    },
    {
      signal: stopping,
      meter: meterOf(payer, 'memory', accounts),
      user: `${user.tenant ?? ''}\0${user.id}`,
      mask,
      onDelta() {},
      onDecision() {},
      onFailure() {},
      onRateLimit: async (_route, delayMs) => delayMs,
    },
    journal.clock,
  );
  const reason = `${usage.inputTokens} tokens in, ${usage.outputTokens} out`;
  await recordAudit(host, { who: 'system', action: 'memory.consult', object: model, verdict: 'done', reason, runId });
  return text.toWellFormed();
}

export async function extractFrom(
  library: Library,
  job: Job,
  answer: string | undefined,
  guards: MaskingState | undefined,
): Promise<Omit<Draft, 'source'>[]> {
  const { entries } = await library.shelfOf(job.user);
  const allows = inSight({ nowMs: library.nowMs, roles: [], within: job });
  const known = entries.filter((entry) => entry.card.scope.field && allows(entry));
  const summaryField = `summary ${library.host.runtime.addresses.name(job.session).slice(0, 8)}`;
  const fields = known.flatMap(({ card: { scope } }) => (scope.tier === 'profile' ? [scope.field] : []));
  // A note that is bound to a session may hold outside text, whatever its field is called.
  const [summary] = await library.store.open(
    known.filter(
      ({ card: { scope } }) =>
        scope.field === summaryField && scope.tier === 'session' && scope.session === bindingOf(job),
    ),
  );
  if (summary) await library.auditRead({ who: 'system', user: job.user, runId: job.runId }, [summary.memory]);
  const found = readExtraction(
    await askAbout(library, { ...job, guards }, EXTRACTION, {
      date: job.at.slice(0, 10),
      'known fields': fields.slice(-MOST_FIELDS).join(', '),
      'earlier summary': summary?.memory.text,
      user: job.message,
      assistant: answer,
    }),
  );
  if (!found) throw new Error('The model did not answer with JSON.');
  return [
    ...found.facts.map((fact) => ({ tier: 'profile' as const, ...fact })),
    ...found.events.map(({ text, relations }) => ({
      tier: 'event' as const,
      text,
      ...(relations[0] && { relations }),
    })),
    ...(found.summary ? [{ tier: 'session' as const, field: summaryField, text: found.summary }] : []),
  ];
}
