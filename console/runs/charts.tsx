import type { KeyboardEvent } from 'react';
import type { RunEvent } from '../../src/runtime/records.ts';
import { Card } from '../parts/basics.tsx';
import { count, duration, t } from '../words.ts';
import type { Span } from './spans.ts';

export function Waterfall({
  spans,
  chosen,
  choose,
}: {
  spans: Span[];
  chosen: number;
  choose: (index: number) => void;
}) {
  const endOf = (span: Span): number => Math.max(span.startMs, span.endMs ?? Date.now());
  const startMs = spans.reduce((first, span) => Math.min(first, span.startMs), Infinity);
  const wholeMs = spans.reduce((last, span) => Math.max(last, endOf(span) - startMs), 1);
  const share = (ms: number): string => `${(ms / wholeMs) * 99}%`;

  /** The rows are one stop of the Tab key, since a run may have thousands. */
  function moveByKey(event: KeyboardEvent<HTMLElement>): void {
    const index = { ArrowUp: chosen - 1, ArrowDown: chosen + 1, Home: 0, End: spans.length - 1 }[event.key];
    if (index === undefined || !spans[index]) return;
    event.preventDefault();
    choose(index);
    (event.currentTarget.children[index] as HTMLElement).focus();
  }

  return (
    <div className="waterfall" onKeyDown={moveByKey}>
      {spans.map((span, index) => (
        <button
          key={index}
          aria-pressed={index === chosen}
          tabIndex={index === chosen ? 0 : -1}
          data-kind={span.isBad ? 'bad' : span.kind}
          onClick={() => choose(index)}
        >
          <span className="clip">{span.name}</span>
          <span>
            <i style={{ marginLeft: share(span.startMs - startMs), width: share(endOf(span) - span.startMs) }} />
          </span>
          <small className="quiet">{span.kind !== 'mark' && duration(endOf(span) - span.startMs)}</small>
        </button>
      ))}
    </div>
  );
}

export function TokenCurve({ events }: { events: RunEvent[] }) {
  const tokens: number[] = [];
  const compactions: number[] = [];
  for (const event of events) {
    if (event.type === 'model.answered') tokens.push(event.usage.inputTokens);
    if (event.type === 'context.compacted') compactions.push(Math.max(0, tokens.length - 0.5));
  }
  if (tokens.length < 2) return null;
  const most = tokens.reduce((a, b) => Math.max(a, b), 1);
  const line = tokens.map((value, step) => `${step},${100 - (value / most) * 95}`).join(' ');
  const caption = t(
    `At most ${count(most)} tokens. Compactions (dashed): ${compactions.length}.`,
    `最多 ${count(most)} 个词元。压缩（虚线）：${compactions.length} 次。`,
  );
  return (
    <Card title={t('Tokens in each request', '每次请求的词元数')}>
      <svg
        className="curve"
        viewBox={`0 0 ${tokens.length - 1} 100`}
        preserveAspectRatio="none"
        role="img"
        aria-label={caption}
      >
        <polygon points={`0,100 ${line} ${tokens.length - 1},100`} />
        <polyline points={line} />
        {compactions.map((step, index) => (
          <line key={index} x1={step} x2={step} y1={0} y2={100} />
        ))}
      </svg>
      <small className="quiet">{caption}</small>
    </Card>
  );
}
