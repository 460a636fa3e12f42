import { CalendarDays } from 'lucide-react';
import { lazy, Suspense, useState } from 'react';
import { day, t, zone as ownZone } from '../words.ts';
import { Dialog } from './dialog.tsx';

const Calendar = lazy(() => import('./calendar.tsx'));

/** Days as `2026-03-31`, in the reader's zone. An empty one leaves that end open. */
export type Days = { from: string; to: string };

export const startOf = (date: string): Date | undefined => {
  const start = new Date(`${date}T00:00`);
  return Number.isNaN(start.getTime()) ? undefined : start;
};

/** The range for the API. `until` is the midnight after the last day, which is thus included. */
export function instantsOf({ from, to }: Days): { since?: string; until?: string } {
  const end = startOf(to);
  end?.setDate(end.getDate() + 1);
  return { since: startOf(from)?.toISOString(), until: end?.toISOString() };
}

export function DateRange(props: { value: Days; onChange: (days: Days) => void; none?: string; zone?: string }) {
  const { value, onChange, none = t('Any day', '不限日期'), zone = ownZone } = props;
  const [chosen, choose] = useState<Days>();
  const [from, to] = [value.from, value.to].map(startOf).map((date) => date && day(date));
  const apply = (days: Days) => (choose(undefined), onChange(days));
  return (
    <>
      <button type="button" onClick={() => choose({ from: value.from, to: value.to })}>
        <CalendarDays /> {from || to ? `${from ?? '…'} – ${to ?? '…'}` : none}
      </button>
      {chosen && (
        <Dialog title={t(`Days, in ${zone}`, `日期（${zone}）`)} onClose={() => choose(undefined)}>
          <div className="row">
            {(['from', 'to'] as const).map((end) => (
              <label key={end}>
                <span>{end === 'from' ? t('First day', '起始日') : t('Last day', '结束日')}</span>
                <input
                  type="date"
                  value={chosen[end]}
                  onChange={(event) => choose({ ...chosen, [end]: event.target.value })}
                />
              </label>
            ))}
          </div>
          <div className="calendar">
            <Suspense>
              <Calendar from={startOf(chosen.from)} to={startOf(chosen.to)} onChange={choose} />
            </Suspense>
          </div>
          <div className="row end">
            <button type="button" onClick={() => apply({ from: '', to: '' })}>
              {none}
            </button>
            <button type="button" className="primary" onClick={() => apply(chosen)}>
              {t('Apply', '应用')}
            </button>
          </div>
        </Dialog>
      )}
    </>
  );
}
