import type { RunEvent } from '../../src/app/api.ts';
import { Bars } from '../parts/bars.tsx';
import { t } from '../words.ts';

/** A bar for each of a thousand steps would freeze the tab. */
const MOST_BARS = 40;

export function Tokens({ events }: { events: RunEvent[] }) {
  const steps: number[][] = [];
  const compacted: number[] = [];
  for (const event of events) {
    if (event.type === 'context.compacted') compacted.push(steps.length);
    if (event.type !== 'model.answered') continue;
    const { inputTokens, cachedTokens, outputTokens } = event.usage;
    steps.push([inputTokens - cachedTokens, cachedTokens, outputTokens]);
  }
  if (steps.length < 2) return null;
  const size = Math.ceil(steps.length / MOST_BARS);
  const bars = Array.from({ length: Math.ceil(steps.length / size) }, (_, bar) => {
    const [first, some] = [bar * size + 1, steps.slice(bar * size, (bar + 1) * size)];
    const range = some.length > 1 ? `${first}–${first + some.length - 1}` : first;
    const mean = (part: number) => Math.round(some.reduce((sum, step) => sum + step[part]!, 0) / some.length);
    return { label: t(`Step ${range}`, `第 ${range} 步`), values: [0, 1, 2].map(mean) };
  });
  const marked = new Set(compacted.flatMap((step) => bars[Math.floor(step / size)]?.label ?? []));
  return (
    <Bars
      title={
        size > 1
          ? t('Tokens in each step, on average', '每一步的平均词元数')
          : t('Tokens in each step', '每一步的词元数')
      }
      bars={bars}
      series={[
        [t('Input', '输入'), 'var(--accent)'],
        [t('Cached input', '缓存的输入'), 'var(--quiet)'],
        [t('Output', '输出'), 'var(--good)'],
      ]}
      marks={[...marked].map((at) => ({ at, name: t('Compaction', '上下文压缩') }))}
    />
  );
}
