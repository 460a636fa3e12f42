import type { RunEvent } from '../../src/app/api.ts';
import { Bars } from '../parts/bars.tsx';
import { t } from '../words.ts';

const labelOf = (step: number): string => t(`Step ${step}`, `第 ${step} 步`);

export function Tokens({ events }: { events: RunEvent[] }) {
  const bars: { label: string; values: number[] }[] = [];
  const compacted = new Set<string>();
  for (const event of events) {
    const label = labelOf(bars.length + 1);
    if (event.type === 'context.compacted') compacted.add(label);
    if (event.type !== 'model.answered') continue;
    const { inputTokens, cachedTokens, outputTokens } = event.usage;
    bars.push({ label, values: [inputTokens - cachedTokens, cachedTokens, outputTokens] });
  }
  if (bars.length < 2) return null;
  return (
    <Bars
      title={t('Tokens in each step', '每一步的词元数')}
      bars={bars}
      series={[
        [t('Input', '输入'), 'var(--accent)'],
        [t('Cached input', '缓存的输入'), 'var(--quiet)'],
        [t('Output', '输出'), 'var(--good)'],
      ]}
      marks={[...compacted].map((at) => ({ at, name: t('Compaction', '上下文压缩') }))}
    />
  );
}
