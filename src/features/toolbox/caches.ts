import type { Keyring } from '../../journal/keyring.ts';
import type { Layer } from '../../runtime/layers.ts';
import type { ToolRegistry } from '../../tools/registry.ts';
import type { Tool } from '../../tools/tool.ts';
import type { Traffic } from '../../tools/traffic.ts';
import type { User } from '../../security/identity.ts';

/** Drops cached reads when they may have become wrong, or may no longer be kept. */
export function forgettingReads(
  registry: ToolRegistry,
  keyring: () => Keyring,
): Pick<Layer, 'observe' | 'forgetSession'> {
  let known: { tools?: readonly Tool[]; caches: Traffic[] } = { caches: [] };
  function forget(user?: User): void {
    if (known.tools !== registry.all)
      known = {
        tools: registry.all,
        caches: registry.all.flatMap(({ traffic }) => (traffic?.hasCache ? traffic : [])),
      };
    for (const cache of known.caches) cache.forget(user);
  }

  let hearsOfErasures = false;
  /** The calls under way that are not reads. A user must see what their own write has changed. */
  const writing = new WeakMap<object, Set<string>>();
  return {
    observe(session, event) {
      if (!hearsOfErasures) keyring().onErasure(forget);
      hearsOfErasures = true;
      if (event.type === 'tool.started' && event.effect !== 'read')
        writing.set(session, (writing.get(session) ?? new Set<string>()).add(event.callId));
      else if (event.type !== 'wait.closed' && !('callId' in event && writing.get(session)?.delete(event.callId ?? '')))
        return;
      forget(session.state.run?.task.user);
    },
    forgetSession: async () => forget(),
  };
}
