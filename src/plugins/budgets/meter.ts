// Reserves a call's worst case before it is sent, so that no limit or budget is found to be spent only afterwards.
import { sleep } from '../../base/clock.ts';
import { LongreinError } from '../../base/errors.ts';
import { estimateTokens } from '../../base/messages/tokens.ts';
import type { Ending } from '../../kernel/runtime/events.ts';
import { Halt, type RunScope } from '../../kernel/runtime/scope.ts';
import { lowerLimitAfter, type OutputLimit, outputLimitOf, withRawLimit } from '../../models/fit/output-limit.ts';
import type { Meter, SizedRequest } from '../../models/gateway.ts';
import { type Delta, NO_USAGE, type Usage } from '../../models/model.ts';
import type { Route } from '../../models/route.ts';

/** A run, or work that is done for one after it has ended. */
export type Payer = Pick<RunScope, 'services' | 'stopping' | 'append'> & {
  session?: RunScope['session'];
  run: { task: Pick<RunScope['run']['task'], 'user' | 'runId' | 'name'> };
};

export type Unit = 'tokens' | 'cost';

/** Replaces a reserved amount with the real one. Never rejects. */
export type Settle = (spent: number) => void | Promise<void>;

/** `mayGrow`: calls in flight hold some of the rest, and will give most of it back. */
export type Shortfall = { left: number; mayGrow: boolean };

/** Something that a call is paid from. */
export interface BudgetAccount {
  readonly unit: Unit;
  /** Other runs pay from it too. */
  readonly isShared?: true;
  /** No more than this is left, as far as is known without asking the store. */
  mostLeft?(): number;
  reserve(amount: number): Settle | Shortfall | Promise<Settle | Shortfall>;
  /** How the run ends when the budget account cannot pay. */
  refuse(): Ending;
}

// Only the provider's own tokeniser knows the input's real size.
const INPUT_MARGIN = 1.25;
// A call that has others beside it holds only a share of what is left, as long as that is ample for thinking.
const SHARE = 0.25;
const AMPLE_OUTPUT_TOKENS = 32_768;
const LEAST_OUTPUT_TOKENS = 16;
const RECHECK_MS = 100;

export const amountOf = (usage: Usage, unit: Unit): number =>
  unit === 'cost' ? (usage.cost ?? 0) : usage.inputTokens + usage.outputTokens;

/** With the input priced as the dearest kind: fresh, or written to the cache. */
function dearest({ price }: Route, inputTokens: number, outputTokens: number): Usage {
  const usage = { inputTokens, outputTokens, cachedTokens: 0 };
  return { ...usage, cost: price && Math.max(price(usage), price(usage, inputTokens)) };
}

type Holds = { settle: (spent: Usage) => Promise<unknown> };

/** From all budget accounts, or from none. */
async function reserveAll(
  accounts: readonly BudgetAccount[],
  worst: Usage,
): Promise<Holds | (Shortfall & { account: BudgetAccount })> {
  const taken: { unit: Unit; settle: Settle }[] = [];
  const settle = (spent: Usage) => Promise.all(taken.map(async (hold) => hold.settle(amountOf(spent, hold.unit))));
  try {
    // The shared ones together, in one commit, and only if the run's own limits allow the call.
    for (const some of Map.groupBy(accounts, ({ isShared }) => isShared).values()) {
      const asking = some.map(async (account) => {
        const outcome = await account.reserve(amountOf(worst, account.unit));
        if (typeof outcome !== 'function') return { ...outcome, account };
        return void taken.push({ unit: account.unit, settle: outcome });
      });
      await Promise.allSettled(asking);
      const shortfall = (await Promise.all(asking)).find(Boolean);
      if (shortfall) return shortfall;
    }
    return { settle };
  } finally {
    if (taken.length < accounts.length) await settle(NO_USAGE);
  }
}

function knownShortfall(accounts: readonly BudgetAccount[], worst: Usage) {
  return accounts
    .map((account) => ({ account, left: account.mostLeft?.() ?? Infinity, mayGrow: false }))
    .sort((a, b) => a.left - b.left)
    .find(({ account, left }) => left < amountOf(worst, account.unit));
}

/** `cap` is a limit on thinking and answer that the agent did not ask for; `tightest` is the budget account that set it. */
type Reservation = Holds & { output: number; cap?: number; tightest?: BudgetAccount };

type Order = { route: Route; request: SizedRequest; limit: OutputLimit; isStep: boolean };

/** How many of `output` tokens the rest of a budget account pays for. */
function affordable(route: Route, inputTokens: number, output: number, unit: Unit, left: number): number {
  const least = amountOf(dearest(route, inputTokens, 0), unit);
  const most = amountOf(dearest(route, inputTokens, output), unit);
  return Math.min(output - 1, Math.floor((output * (left - least)) / (most - least))) || 0;
}

async function reserve(scope: Payer, accounts: readonly BudgetAccount[], order: Order): Promise<Reservation> {
  const { route, request, limit, isStep } = order;
  const { clock } = scope.services;
  const inputTokens = Math.ceil(request.inputTokens * INPUT_MARGIN);
  const asked = request.settings.maxOutputTokens;
  const room = Math.max(LEAST_OUTPUT_TOKENS, route.contextWindow - inputTokens);
  let output = asked === undefined ? room : asked + limit.thinking;
  let cap: number | undefined;
  let tightest: BudgetAccount | undefined;
  for (;;) {
    const worst = dearest(route, inputTokens, output);
    // A budget that cannot pay for the whole window is not asked for it, as long as it may pay for an ample answer.
    const short = asked === undefined && cap === undefined ? knownShortfall(accounts, worst) : undefined;
    const isAmple =
      short && affordable(route, inputTokens, output, short.account.unit, short.left) > AMPLE_OUTPUT_TOKENS;
    const outcome = isAmple ? short : await reserveAll(accounts, worst);
    if ('settle' in outcome) return { ...outcome, output, cap, tightest };
    const { account, left, mayGrow } = outcome;
    const paid = affordable(route, inputTokens, output, account.unit, left);
    if (mayGrow && (asked !== undefined || paid < Math.min(output, limit.most, AMPLE_OUTPUT_TOKENS))) {
      await sleep(clock, RECHECK_MS * (1 + clock.random()), scope.stopping);
      scope.stopping.throwIfAborted();
      continue;
    }
    if (paid < (asked ?? LEAST_OUTPUT_TOKENS)) throw new Halt(account.refuse());
    const takesAll = asked !== undefined || (isStep && !account.isShared);
    const share = takesAll ? paid : Math.max(AMPLE_OUTPUT_TOKENS, Math.floor(paid * SHARE));
    output = cap = Math.min(paid, share, Math.max(limit.most, asked ?? 0));
    tightest = cap === paid && asked === undefined ? account : undefined;
  }
}

function warnOfLessThinking({ services, run }: Payer, { name }: Route, cap: number): void {
  const message = `A limit or budget pays for only ${cap} tokens of output, so "${name}" thinks less than is set, or not at all.`;
  services.log({ level: 'warn', code: 'reasoning_reduced', message, runId: run.task.runId });
}

export function meterOf(scope: Payer, purpose: string, accounts: readonly BudgetAccount[]): Meter {
  return async (route, given, call, send) => {
    if (!route.price && accounts.some(({ unit }) => unit === 'cost')) {
      const hint = `Give models.${route.name} a \`price: { input, output }\` in USD for a million tokens.`;
      throw new LongreinError(
        'invalid_config',
        `The run has a cost limit, but the model "${route.name}" has no price.`,
        hint,
      );
    }
    const request = { ...given, settings: withRawLimit(route, given.settings) };
    const limit = await outputLimitOf(route, request.settings);
    const order = { route, request, limit, isStep: purpose === 'step' };
    const { settle, output, cap, tightest } = await reserve(scope, accounts, order);
    const isOpen = request.settings.maxOutputTokens === undefined;
    if (cap && limit.thinking > 0 && (!isOpen || cap <= limit.thinking)) warnOfLessThinking(scope, route, cap);
    if (call.signal.aborted) await settle(NO_USAGE);
    call.signal.throwIfAborted();
    let streamed = '';
    function onDelta(delta: Delta): void {
      streamed += delta.text;
      call.onDelta(delta);
    }

    function sendWithin(tokens: number): ReturnType<typeof send> {
      // A budget of thinking is spelled out, so that what is sent is what was reserved.
      const settings = cap || (limit.thinking > 0 && !isOpen) ? limit.within(tokens) : request.settings;
      return send({ ...request, settings }, { ...call, onDelta }).catch((error: unknown) => {
        const lower = cap && isOpen && !streamed ? lowerLimitAfter(error, route, tokens) : undefined;
        if (!lower) throw error;
        return sendWithin(lower);
      });
    }

    const answer = await sendWithin(output).catch(async (error: unknown) => {
      // An answer that was begun or cancelled is billed, though no usage is reported.
      const isBilled = streamed !== '' || call.signal.aborted;
      await settle(isBilled ? dearest(route, request.inputTokens, estimateTokens(streamed)) : NO_USAGE);
      throw error;
    });
    // A server that reports no usage must not be free.
    const written = answer.text + answer.calls.map((each) => each.arguments).join('');
    const usage =
      answer.usage.inputTokens > 0 || answer.usage.outputTokens > 0
        ? answer.usage
        : dearest(route, request.inputTokens, estimateTokens(written));
    // It rides in the answer's commit, which would not start while this waited.
    const settling = settle(usage);
    if (!scope.session) await settling;
    // A model may stop at a lower limit of its own.
    if (!answer.cutOff || !tightest || usage.outputTokens < output * 0.9) return { ...answer, usage };
    // The limit cut it off, so it must not pass for a whole answer.
    scope.append({ type: 'model.consulted', purpose, model: answer.model, usage });
    throw new Halt(tightest.refuse());
  };
}
