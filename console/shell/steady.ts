import { useState } from 'react';

/**
 * Every row that has been shown keeps its place, so that no other slides under the pointer. New ones go to the end.
 * It starts afresh with `clear`, or when the `list` is another.
 */
export function useSteadyRows<Row>(list: string, present: Row[] | undefined, idOf: (row: Row) => string) {
  const [kept, keep] = useState({ list, rows: [] as Row[] });
  const before = kept.list === list ? kept.rows : [];
  const known = new Set(before.map(idOf));
  const current = new Map(present?.map((row) => [idOf(row), row]));
  const rows = [
    ...before.map((row) => current.get(idOf(row)) ?? row),
    ...[...current.values()].filter((row) => !known.has(idOf(row))),
  ];
  if (kept.list !== list || rows.some((row, at) => row !== before[at])) keep({ list, rows });
  const isGone = (row: Row): boolean => present !== undefined && !current.has(idOf(row));
  return { rows: present && rows, isGone, clear: () => keep({ list, rows: [] }) };
}

/** A ref for a box that gets no shorter until the window is resized, so that what is beneath it does not move up. */
export function neverShrinks(box: HTMLElement) {
  const hold = new ResizeObserver(() => (box.style.minHeight = `${box.getBoundingClientRect().height}px`));
  const letGo = () => box.style.removeProperty('min-height');
  hold.observe(box, { box: 'border-box' });
  addEventListener('resize', letGo);
  return () => (hold.disconnect(), removeEventListener('resize', letGo));
}
