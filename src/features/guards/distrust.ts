import type { RunScope } from '../../runtime/scope.ts';

/** Marks the session as holding outside text, if `tool` names what brought it. */
export function distrust({ session }: RunScope, tool: string | undefined): void {
  if (tool !== undefined && session.state.guards.untrustedBy === undefined && session.isWritable)
    session.append({ type: 'untrusted.entered', tool });
}
