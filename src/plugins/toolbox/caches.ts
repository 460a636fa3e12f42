import type { User } from '../../base/identity.ts';
import type { Keyring } from '../../kernel/journal/keyring.ts';
import type { JournalEvent } from '../../kernel/runtime/events.ts';
import type { Middleware } from '../../kernel/runtime/scope.ts';
import type { Session } from '../../kernel/runtime/session.ts';
import type { ToolRegistry } from '../../tools/registry.ts';
import type { Tool, CallContext } from '../../tools/tool.ts';
import type { Traffic } from '../../tools/traffic.ts';

/** Drops cached reads when they may have become wrong, or may no longer be kept. */
export function forgettingReads(
  registry: ToolRegistry,
  keyring: () => Keyring,
): Pick<Middleware, 'observe' | 'forgetSession'> {
  let known: { tools?: readonly Tool[]; caches: Traffic<CallContext>[] } = { caches: [] };
  function forget(user?: User): void {
    if (known.tools !== registry.all)
      known = {
        tools: registry.all,
        caches: registry.all.flatMap(({ traffic }) => (traffic?.hasCache ? traffic : [])),
      };
    for (const cache of known.caches) cache.forget(user);
  }

  let hearsOfErasures = false;
  const writing = new WeakMap<Session, Set<string>>();
  /** A user must see what their own write has changed: it starts, it ends in any way, or a person settles it. */
  function touchesData(session: Session, event: JournalEvent): boolean {
    if (event.type === 'tool.started' && event.effect !== 'read') {
      writing.set(session, (writing.get(session) ?? new Set<string>()).add(event.callId));
      return true;
    }
    const hasEnded = event.type === 'tool.finished' || event.type === 'tool.failed' || event.type === 'tool.doubted';
    return hasEnded ? writing.get(session)?.delete(event.callId) === true : event.type === 'wait.closed';
  }

  return {
    observe(session, event) {
      if (!hearsOfErasures) keyring().onErasure(forget);
      hearsOfErasures = true;
      if (touchesData(session, event)) forget(session.state.run?.task.user);
    },
    forgetSession: async () => forget(),
  };
}
