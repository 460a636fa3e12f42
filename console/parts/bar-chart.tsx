import { Bar, BarChart, CartesianGrid, Legend, ReferenceLine, Tooltip, XAxis, YAxis } from 'recharts';
import { count } from '../words.ts';

export type BarsProps = {
  title: string;
  /** Each has a value for each of `series`, which are stacked. */
  bars: { label: string; values: number[] }[];
  series: [name: string, colour: string][];
  /** Without it, the values are counts. */
  format?: (value: number) => string;
  /** Dashed lines at the start of these bars. */
  marks?: { at: string; name: string }[];
};

const TICK = { fill: 'var(--quiet)', fontSize: 12 };
const TIP = { background: 'var(--card)', border: '1px solid var(--line)', borderRadius: 7 };
const TEXT = { color: 'var(--text)' };

export default function StackedBars({ title, bars, series, format, marks = [] }: BarsProps) {
  const show = format ?? count;
  return (
    <BarChart responsive width="100%" height="100%" data={bars} aria-label={title}>
      <CartesianGrid vertical={false} stroke="var(--line)" />
      <XAxis dataKey="label" tick={TICK} stroke="var(--line)" minTickGap={24} />
      <YAxis width="auto" tick={TICK} stroke="var(--line)" tickFormatter={show} allowDecimals={Boolean(format)} />
      <Tooltip
        formatter={(value) => show(Number(value))}
        contentStyle={TIP}
        itemStyle={TEXT}
        cursor={{ fill: 'var(--line)' }}
      />
      <Legend itemSorter={null} formatter={(name: string) => <span style={TEXT}>{name}</span>} />
      {series.map(([name, colour], index) => (
        <Bar
          key={index}
          name={name}
          dataKey={({ values }: BarsProps['bars'][number]) => values[index]}
          stackId="all"
          fill={colour}
          maxBarSize={48}
          isAnimationActive={false}
        />
      ))}
      {marks.map(({ at, name }) => (
        <ReferenceLine
          key={at}
          x={at}
          position="start"
          stroke="var(--warn)"
          strokeDasharray={4}
          label={{ value: name, position: 'insideTopLeft', ...TICK }}
        />
      ))}
    </BarChart>
  );
}
