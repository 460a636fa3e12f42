// Asking a model about a run that has ended: for its facts, or for its lesson.
import { section } from '../../context/sections.ts';
import { EXTRACTION, LESSON, readExtraction } from '../../memory/extraction.ts';
import type { Draft } from '../../memory/memory.ts';
import { isInSight } from '../../memory/shelf.ts';
import { clipToTokens, estimateTokens } from '../../messages/tokens.ts';
import { askModels } from '../../models/gateway.ts';
import type { GuardState } from '../../runtime/fold/guards.ts';
import { recordAudit } from '../../runtime/trail.ts';
import type { User } from '../../security/identity.ts';
import type { Job } from './learner.ts';
import type { Library } from './library.ts';
import { shortForm } from '../../security/sensitive/placeholders.ts';
import { budgetPurse } from '../gateway/budgets.ts';
import { meterOf } from '../gateway/meter.ts';
import { Vault } from '../masking/vault.ts';

const PART_TOKENS = 1500;
const MOST_FIELDS = 50;
const LONGEST_LESSON = 500;
const TIMEOUT_MS = 60_000;

type Subject = { user: User; agent: string; runId: string; guards: GuardState | undefined };
type Parts = Record<string, string | undefined>;

/** The run has ended, so the budgets pay for it, and its usage goes on the audit's record. */
async function askAbout({ host }: Library, subject: Subject, instructions: string, parts: Parts): Promise<string> {
  const { deployment, journal } = host;
  const { user, agent, runId, guards } = subject;
  const swaps = { value: shortForm, placeholder: () => undefined };
  const mask = (text: string): string => deployment.masker?.scanner.swap(text, swaps, Vault.of(guards)?.known) ?? text;
  const lines = Object.entries(parts).flatMap(([name, text]) =>
    text ? `${name}: ${JSON.stringify(clipToTokens(mask(text), PART_TOKENS))}` : [],
  );
  const content = section('transcript', lines.join('\n'));
  const stopping = AbortSignal.timeout(TIMEOUT_MS);
  const payer = { services: host.runtime.services, stopping, append() {}, run: { task: { user, runId, name: agent } } };
  const purses = (deployment.budgets ?? []).map((budget) => budgetPurse(host.database, payer, budget));
  const { text, model, usage } = await askModels(
    deployment.cheapRoutes?.length ? deployment.cheapRoutes : (deployment.agents.get(agent)?.routes ?? []),
    {
      instructions,
      messages: [{ role: 'user', content, note: true }],
      tools: [],
      settings: { maxOutputTokens: 4000 },
      inputTokens: estimateTokens(instructions + content),
    },
    {
      signal: stopping,
      meter: meterOf(payer, 'memory', purses),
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
  guards: GuardState | undefined,
): Promise<Omit<Draft, 'source'>[]> {
  const { entries } = await library.shelfOf(job.user);
  const sight = { nowMs: library.nowMs, roles: [] };
  const known = entries.filter((entry) => entry.memory.field && isInSight(sight, entry)).map(({ memory }) => memory);
  const summaryField = `summary ${library.host.runtime.addresses.name(job.session).slice(0, 8)}`;
  const fields = known.filter(({ tier }) => tier === 'profile').map(({ field }) => field);
  const found = readExtraction(
    await askAbout(library, { ...job, guards }, EXTRACTION, {
      date: job.at.slice(0, 10),
      'known fields': fields.slice(-MOST_FIELDS).join(', '),
      'earlier summary': known.find(({ field }) => field === summaryField)?.text,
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

// A number, an address, a masked value, or a name in mid-sentence.
const PARTICULAR = /\d{2}|[@#]|\*\*\*|:\/\/|[^.!?:\s]\s+\p{Lu}\p{Ll}/u;

/** Other users will read it, so a lesson is dropped at the least doubt. */
export async function lessonOf(library: Library, subject: Subject, run: Parts): Promise<string | undefined> {
  const lesson = (await askAbout(library, subject, LESSON, run)).trim();
  if (/^"?(none\W?)?$/i.test(lesson) || lesson.length > LONGEST_LESSON || PARTICULAR.test(lesson)) return undefined;
  const { entries } = await library.shelfOf(subject.user);
  const profile = entries.filter(({ memory }) => memory.tier === 'profile').map(({ memory }) => memory.text);
  const personal = [subject.user.id, ...profile, ...(subject.guards?.masked.map(({ value }) => value) ?? [])];
  return personal.some((each) => each.length > 1 && lesson.toLowerCase().includes(each.toLowerCase()))
    ? undefined
    : lesson;
}
