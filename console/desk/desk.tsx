// A list on the left and the chosen case on the right. A phone shows one or the other.
import { ArrowLeft, Eye } from 'lucide-react';
import { type ReactNode, useEffect, useRef } from 'react';
import { useHotkeys } from 'react-hotkeys-hook';
import type { CaseName } from '../../src/app/console/desk/case.ts';
import type { Pulse } from '../../src/app/console/desk/watch.ts';
import { Empty, Loaded } from '../parts/basics.tsx';
import { t } from '../words.ts';
import { CasePanel } from './case.tsx';
import { OUTSIDE_DIALOGS } from './request.tsx';

export type Entry = { name: CaseName; sessionId: string; content: ReactNode };

type Props = {
  title: string;
  filters: ReactNode;
  footer: ReactNode;
  empty: string;
  entries: { data?: Entry[]; error?: Error };
  chosen?: CaseName;
  onChoose: (name?: CaseName) => void;
  live: { pulse?: Pulse; isCutOff: boolean };
};

const keyOf = (name?: CaseName): string => JSON.stringify(name);

export function Desk({ title, filters, footer, empty, entries, chosen, onChoose, live: { pulse, isCutOff } }: Props) {
  const list = useRef<HTMLUListElement>(null);
  const all = entries.data ?? [];
  const index = all.findIndex(({ name }) => keyOf(name) === keyOf(chosen));

  function step(by: number): void {
    const next = all[Math.max(0, index + by)];
    if (!next) return;
    onChoose(next.name);
    list.current?.querySelectorAll('button')[all.indexOf(next)]?.focus();
  }
  useHotkeys('j', () => step(1), OUTSIDE_DIALOGS);
  useHotkeys('k', () => step(-1), OUTSIDE_DIALOGS);
  const chosenKey = keyOf(chosen);
  useEffect(() => {
    scrollTo(0, 0);
  }, [chosenKey]);

  function viewersOf(name: CaseName, sessionId?: string): string[] {
    const there = pulse?.viewers.filter(
      (each) => each.sessionId === sessionId || ('wait' in name && each.wait === name.wait),
    );
    return [...new Set(there?.map(({ user }) => user))];
  }

  function row({ name, sessionId, content }: Entry, place: number) {
    const viewers = viewersOf(name, sessionId);
    return (
      <li key={keyOf(name)}>
        {/* The list is one stop for Tab, and the arrow keys walk it. */}
        <button
          aria-current={place === index || undefined}
          tabIndex={place === Math.max(index, 0) ? 0 : -1}
          onClick={() => onChoose(name)}
          onKeyDown={(event) => {
            const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
            if (by) event.preventDefault();
            if (by) step(by);
          }}
        >
          {content}
          {viewers.length > 0 && (
            <small className="viewers clip">
              <Eye role="img" aria-label={t('Looking:', '正在查看：')} /> {viewers.join(', ')}
            </small>
          )}
        </button>
      </li>
    );
  }

  return (
    <div className="desk" data-open={chosen !== undefined}>
      <section className="card queue" aria-label={title}>
        <div className="row">{filters}</div>
        <div className="entries">
          <Loaded from={entries.data ? { data: all } : entries}>
            {(rows) => (rows.length === 0 ? <Empty>{empty}</Empty> : <ul ref={list}>{rows.map(row)}</ul>)}
          </Loaded>
        </div>
        <footer className="row">{footer}</footer>
      </section>
      <button className="back" onClick={() => onChoose()}>
        <ArrowLeft /> {title}
      </button>
      {chosen ? (
        <CasePanel
          key={chosenKey}
          name={chosen}
          stamp={pulse?.case}
          viewers={viewersOf(chosen, all[index]?.sessionId)}
        />
      ) : (
        <Empty>
          {t(
            'Choose a case. J and K walk the list, A approves and D denies.',
            '请选择一项。J、K 切换，A 批准，D 拒绝。',
          )}
        </Empty>
      )}
      {isCutOff && (
        <p className="problem cut-off" role="alert">
          {t('The server cannot be reached, so this page may be out of date.', '无法连接服务器，页面内容可能已过时。')}
        </p>
      )}
    </div>
  );
}
