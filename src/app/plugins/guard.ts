// Checks what a user's plug-in has started, and keeps its faults out of the places where nothing may throw.
import * as z from 'zod';
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { objectSource } from '../../base/config/source.ts';
import { messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import { pluginError, type Started, type Wired } from '../../kernel/plugin/plugin.ts';
import { stack } from '../../kernel/runtime/middleware.ts';
import type { Middleware } from '../../kernel/runtime/scope.ts';

const functions = (names: readonly string[]) => Object.fromEntries(names.map((name) => [name, field.fn().optional()]));

const POINTS = Object.keys(stack([])) as (keyof Middleware)[];
const MEMBERS = [
  'accept',
  'api',
  'wrapApi',
  'onReply',
  'onWait',
  'log',
  'toolTags',
  'restored',
  'close',
] satisfies (keyof Started)[];

function checkStarted(name: string, started: Started): void {
  const everyMs = field.readAs('milliseconds above 0', (it) => (typeof it === 'number' && it > 0 ? it : undefined));
  const schema = z.strictObject({
    ...functions(MEMBERS),
    middleware: z.strictObject(functions(POINTS)).optional(),
    jobs: z.array(z.strictObject({ name: field.name, everyMs, run: field.fn() })).optional(),
    copies: z.unknown().optional(),
  });
  // An instance of a class may have fields of its own.
  const isPlain = !started.middleware || Object.getPrototypeOf(started.middleware) === Object.prototype;
  check(schema, isPlain ? started : { ...started, middleware: undefined }, objectSource(`The plug-in "${name}"`));
}

function guardMiddleware(name: string, given: Middleware, log: Log): Middleware {
  const bound = stack([given]);
  const middleware: Middleware = Object.fromEntries(POINTS.flatMap((at) => bound[at].map((it) => [at, it] as const)));
  const reported = new Set<string>();
  function attempt<Result>(point: keyof Middleware, work: () => Result): Result | undefined {
    function report(error: unknown): undefined {
      const message = `\`${point}\` of the plug-in "${name}" threw, and was skipped: ${messageOf(error)}`;
      // Once, since it may well throw at every event.
      if (!reported.has(point)) log({ level: 'error', code: 'plugin_failed', alert: true, message, error });
      reported.add(point);
    }
    try {
      const result = work();
      return result instanceof Promise ? void result.catch(report) : result;
    } catch (error) {
      return report(error);
    }
  }
  const [[fit], [ask]] = [bound.fit, bound.ask];
  if (fit) middleware.fit = (scope, ...rest) => scope.preflight?.then(() => fit(scope, ...rest)) ?? fit(scope, ...rest);
  if (ask)
    middleware.ask = async (scope, question, next) => {
      await question.confirm?.();
      // It may change or drop any answer, so no read may start before it has seen the whole.
      return ask(scope, { ...question, early: undefined }, next);
    };
  if (given.prefetch) middleware.prefetch = (task) => attempt('prefetch', () => given.prefetch?.(task));
  if (given.observe) middleware.observe = (...all) => attempt('observe', () => given.observe?.(...all));
  if (given.afterTry) middleware.afterTry = (...all) => attempt('afterTry', () => given.afterTry?.(...all));
  if (given.ending) middleware.ending = (scope, as) => attempt('ending', () => given.ending?.(scope, as)) ?? as;
  return middleware;
}

export const guarded = (plugin: Wired): Wired => ({
  ...plugin,
  start(host) {
    const started = plugin.start(host);
    checkStarted(plugin.name, started);
    return {
      ...started,
      middleware: started.middleware && guardMiddleware(plugin.name, started.middleware, host.runtime.services.log),
      api(viewer, base) {
        const members = started.api?.(viewer, base) ?? {};
        const taken = Object.keys(members).find((member) => member in base || member === 'then');
        if (taken) throw pluginError(plugin.name, `adds \`${taken}\` to the harness, which is taken`, 'Rename it.');
        return members;
      },
      log(entry) {
        try {
          return started.log?.(entry) ?? entry;
        } catch {
          // To log this fault would raise it again.
          return entry;
        }
      },
    };
  },
});
