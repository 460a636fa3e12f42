// Where users' plug-ins stand among Longrein's own: what they change is still checked and masked.
import type { Assembly } from '../../kernel/plugin/host.ts';
import type { Declaration, Wired } from '../../kernel/plugin/plugin.ts';
import type { Middleware } from '../../kernel/runtime/scope.ts';

/** Guardrails must judge an input or a call as it will be used. */
export const BEFORE_GUARDRAILS = ['input', 'arguments', 'admit'] as const;

export function orderOf(
  builtIn: readonly Declaration[],
  added: readonly Declaration[],
): Pick<Assembly, 'middlewareOrder' | 'orderAt'> {
  const [ours, theirs] = [builtIn.map(({ name }) => name), added.map(({ name }) => name)];
  const before = (name: string): string[] => ours.toSpliced(ours.indexOf(name), 0, ...theirs);
  return {
    // Inside the guardrails, which so check the answers that they return, and outside masking.
    middlewareOrder: before('context'),
    orderAt: {
      ...Object.fromEntries(BEFORE_GUARDRAILS.map((point) => [point, before('guardrails')])),
      // Last, so that their members build on ones that are masked already.
      api: [...ours, ...theirs],
    },
  };
}

/** The plug-ins with only those points of their middleware. */
export const atPoints = (plugins: readonly Wired[], points: readonly (keyof Middleware)[]): Wired[] =>
  plugins.map((plugin) => ({
    ...plugin,
    start(host) {
      const started = plugin.start(host);
      const kept = Object.entries(started.middleware ?? {}).filter(([point]) => points.some((it) => it === point));
      return { ...started, middleware: Object.fromEntries(kept) };
    },
  }));
