// From a session's events, and what is known of its runs and waits, to what a chat shows. Pure.
import type { Run, RunStatus, Wait } from '../kernel/runtime/run.ts';
import type { SessionEvent } from '../kernel/runtime/talk/stream.ts';

type Part = { text: string } | { tool: string; callId: string };

/** `text` is the answer in progress, and `run` is there once the run has come to rest. */
export type RunView = { parts: Part[]; text: string; run?: Run };

export type ChatItem = { id: string } & (
  | { kind: 'message'; text: string; attachments: string[] }
  | { kind: 'reply'; from: 'agent' | 'staff' | 'system'; text: string; by?: string }
  | { kind: 'call'; tool: string }
  /** It stays once it is closed, and `wait.closed` then says how. */
  | { kind: 'wait'; notice: string; wait?: Wait }
  /** `run` has the sources and the files. */
  | { kind: 'ending'; runId: string; status: RunStatus; run?: Run }
  | { kind: 'held' | 'released' }
);

const fromAgent = (id: string, text: string): ChatItem => ({ id, kind: 'reply', from: 'agent', text });

/** What a run said and called on its way, and the `last` words that no reply has brought yet. */
function unreplied(runId: string, view: RunView | undefined, replies: Set<string>, asked: Set<unknown>) {
  const parts = [...(view?.parts ?? []), { text: view?.text ?? '' }];
  const items = parts.flatMap((part, index): ChatItem[] => {
    const id = `${runId}/${index}`;
    // A call that was asked about has its wait to stand for it.
    if ('tool' in part) return asked.has(part.callId) ? [] : [{ id, kind: 'call', tool: part.tool }];
    const text = part.text.trim();
    const isWhole = index < parts.length - 1;
    const isReplied = replies.has(text) || (!isWhole && [...replies].at(-1)?.startsWith(text));
    return !text || isReplied ? [] : [fromAgent(id, part.text)];
  });
  const lastId = `${runId}/${parts.findLastIndex((part) => 'tool' in part || part.text.trim())}`;
  const last = items.at(-1)?.kind === 'reply' && items.at(-1)?.id === lastId ? items.splice(-1) : [];
  return { steps: items, last };
}

export function itemsOf(events: SessionEvent[], runs: Map<string, RunView>, waits: Map<string, Wait>) {
  const replies = new Map<string | undefined, Set<string>>();
  const endings = new Map<string, string>();
  for (const event of events) {
    if (event.type === 'reply' && event.from === 'agent')
      replies.set(event.runId, (replies.get(event.runId) ?? new Set<string>()).add(event.text.trim()));
    if (event.type === 'run.ended') endings.set(event.runId, event.cursor);
  }
  const asked = new Set([...waits.values()].map((wait) => 'callId' in wait && wait.callId));
  const restOf = (runId: string) => unreplied(runId, runs.get(runId), replies.get(runId) ?? new Set(), asked);

  const items: ChatItem[] = [];
  const notices = new Set<string>();
  let current: string | undefined;
  for (const event of events) {
    const id = event.cursor;
    if (event.type === 'message')
      items.push({ id, kind: 'message', text: event.text, attachments: event.attachments ?? [] });
    else if (event.type === 'imported')
      items.push(
        event.from === 'agent' ? fromAgent(id, event.text) : { id, kind: 'message', text: event.text, attachments: [] },
      );
    else if (event.type === 'held' || event.type === 'released') items.push({ id, kind: event.type });
    else if (event.type === 'run.started') items.push(...restOf((current = event.runId)).steps);
    else if (event.type === 'wait.opened') {
      notices.add(event.notice);
      items.push({ id, kind: 'wait', notice: event.notice, wait: waits.get(event.waitId) });
    } else if (event.type === 'reply' && !(event.from === 'system' && notices.has(event.text))) {
      // The agent's words lead up to a wait that has just opened, though they are stored after it.
      const lead =
        event.from === 'agent' && events.find((other) => other.type === 'wait.opened' && other.at === event.at);
      const place = lead ? items.findIndex((item) => item.id === lead.cursor) : -1;
      items.splice(place < 0 ? items.length : place, 0, {
        id,
        kind: 'reply',
        from: event.from,
        text: event.text,
        by: event.by?.id,
      });
    } else if (event.type === 'run.ended' && endings.get(event.runId) === id) {
      const { runId, status } = event;
      items.push(...restOf(runId).last, { id, kind: 'ending', runId, status, run: runs.get(runId)?.run });
    }
  }
  const open = current !== undefined && !endings.has(current) ? current : undefined;
  if (open) items.push(...restOf(open).last);
  return { items, answering: open && !runs.get(open)?.run ? open : undefined };
}
