import { toText } from '../../base/json.ts';
import type { Reason } from './events.ts';
import { RunScope } from './scope.ts';
import { quote } from './wait-context.ts';

// Why a wait was opened, for whoever decides it.
/** A child asks for its parent's reason, and a follow-up run for that of the wait before it. */
export function reasonOf(scope: RunScope): Reason {
  const { run, session, services } = scope;
  const inherited = run.task.reason ?? run.task.followUp?.wait.reason;
  if (inherited) return inherited;
  const show = (text: string): string => services.middleware.show.reduce((so, each) => each(session, so), text);
  const isAgent = run.task.kind === 'agent';
  const said = isAgent ? session.state.history.findLast((each) => each.role === 'user' && !each.note) : undefined;
  const files = services.middleware.files.flatMap((handler) => handler(scope));
  return {
    user: quote(said?.content ?? toText(run.input), show),
    ...(isAgent && run.text && { agent: quote(run.text, show) }),
    ...(files.length > 0 && { files: files.map((file) => ({ ...file, name: show(file.name) })) }),
  };
}
