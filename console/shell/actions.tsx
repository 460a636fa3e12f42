// What a person sets off: asked about first if it cannot be undone, and its outcome shown until dismissed.
import { X } from 'lucide-react';
import { type ReactNode, useRef, useState, useSyncExternalStore } from 'react';
import { Dialog } from '../parts/dialog.tsx';
import { t } from '../words.ts';
import { type Failure, forPeople } from './messages.ts';

export type Question = { title: string; detail?: ReactNode; yes: string };

export type Act<T = unknown> = {
  /** It is the one given at the click, so it sends the thing and the version that were on screen then. */
  work: () => Promise<T>;
  /** The thing acted on. It heads a failure. */
  about?: string;
  /** What to say when it has worked. Leave it out only if the page itself shows the outcome. */
  done?: string | ((result: T) => string);
  confirm?: Question;
};

type Outcome = { id: number; isFailure: boolean; about?: string; cause: string; mend?: string };
type State = { outcomes: Outcome[]; asked?: Question & { answer: (isYes: boolean) => void } };

let state: State = { outcomes: [] };
let lastId = 0;
const listeners = new Set<() => void>();

function change(changes: Partial<State>): void {
  state = { ...state, ...changes };
  for (const changed of listeners) changed();
}

function subscribe(changed: () => void) {
  listeners.add(changed);
  return () => listeners.delete(changed);
}

const tell = (outcome: Omit<Outcome, 'id'>) => change({ outcomes: [{ ...outcome, id: ++lastId }, ...state.outcomes] });

const ask = (question: Question) =>
  new Promise<boolean>((answer) => change({ asked: { ...question, answer } })).finally(() =>
    change({ asked: undefined }),
  );

/** `act` resolves to whether the work was done. While one is under way, another does nothing. */
export function useAct() {
  const [isBusy, setBusy] = useState(false);
  // State is set only by the next render, which a double click may beat.
  const isUnderWay = useRef(false);

  async function act<T>({ work, about, done, confirm }: Act<T>): Promise<boolean> {
    if (isUnderWay.current) return false;
    isUnderWay.current = true;
    try {
      if (confirm && !(await ask(confirm))) return false;
      setBusy(true);
      const result = await work();
      if (done) tell({ isFailure: false, cause: typeof done === 'string' ? done : done(result) });
      return true;
    } catch (error) {
      tell({ isFailure: true, about, ...forPeople(error as Failure) });
      return false;
    } finally {
      isUnderWay.current = false;
      setBusy(false);
    }
  }
  return { act, isBusy };
}

/** The open question and the outcomes. Both lie over the page, so they move nothing in it. */
export function Outcomes() {
  const { outcomes, asked } = useSyncExternalStore(subscribe, () => state);
  const [showsAll, setShowsAll] = useState(false);
  // A day's successes would cover the buttons of the next case, so the earlier ones are folded away.
  const shown = outcomes.filter(({ isFailure }, place) => showsAll || isFailure || place === 0);
  return (
    <>
      {asked && (
        <Dialog title={asked.title} role="alertdialog" onClose={() => asked.answer(false)}>
          {asked.detail}
          <div className="row end">
            <button onClick={() => asked.answer(false)}>{t('Cancel', '取消')}</button>
            {/* The second half of a double click may land here. */}
            <button className="primary" onClick={({ detail }) => detail < 2 && asked.answer(true)}>
              {asked.yes}
            </button>
          </div>
        </Dialog>
      )}
      <aside className="outcomes" aria-label={t('Outcomes', '操作结果')} aria-live="polite">
        {shown.map(({ id, isFailure, about, cause, mend }) => (
          <div key={id} className={isFailure ? 'problem' : 'good'} role={isFailure ? 'alert' : 'status'}>
            <div className="grow">
              {about && <div>{about}</div>}
              <strong>{cause}</strong>
              {mend && <div>{mend}</div>}
            </div>
            <button
              aria-label={t('Dismiss', '关闭')}
              onClick={() => change({ outcomes: outcomes.filter((other) => other.id !== id) })}
            >
              <X />
            </button>
          </div>
        ))}
        {outcomes.length > 1 && (
          <footer>
            {shown.length < outcomes.length && (
              <button onClick={() => setShowsAll(true)}>
                {t(`${outcomes.length - shown.length} earlier`, `更早的 ${outcomes.length - shown.length} 条`)}
              </button>
            )}
            <button onClick={() => (setShowsAll(false), change({ outcomes: [] }))}>{t('Clear all', '全部清除')}</button>
          </footer>
        )}
      </aside>
    </>
  );
}
