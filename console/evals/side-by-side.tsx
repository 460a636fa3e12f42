import type { ReactNode } from 'react';
import { type Column, Table } from '../parts/basics.tsx';
import { t } from '../words.ts';

export type Measure<Side> = [title: string, of: (side: Side) => ReactNode];

/** A row for each measure, and a column for each side. */
export function SideBySide<Side>({ measures, sides }: { measures: Measure<Side>[]; sides: [string, Side][] }) {
  const columns = sides.map(([title, side]): Column<Measure<Side>> => [title, ([, of]) => of(side), 'wraps']);
  return <Table rows={measures} empty="" columns={[[t('Measure', '指标'), ([title]) => title, 'wraps'], ...columns]} />;
}
