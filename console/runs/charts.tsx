import type { KeyboardEvent } from 'react';
import type { RunEvent } from '../../src/app/api.ts';
import { Card } from '../parts/basics.tsx';
import { count, duration, t } from '../words.ts';
import type { Span } from './spans.ts';

/** Where each start and end lies, from 0 to 1. A long wait is drawn short, or it would leave the work no room. */
function placesOf(spans: Span[], endOf: (span: Span) => number): Map<number, number> {
  const edges = spans
    .flatMap((span) => [
      { atMs: span.startMs, opens: Number(span.kind === 'wait') },
      { atMs: endOf(span), opens: -Number(span.kind === 'wait') },
    ])
    .toSorted((a, b) => a.atMs - b.atMs);
  let open = 0;
  const stretches = edges.map(({ atMs, opens }, at) => {
    const stretch = { atMs, ms: atMs - (edges[at - 1]?.atMs ?? atMs), isWait: open > 0 };
    open += opens;
    return stretch;
  });
  const longestWait = stretches.reduce((sum, { ms, isWait }) => (isWait ? sum : sum + ms), 5) / 5;
  let whole = 0;
  const places = stretches.map(
    ({ atMs, ms, isWait }) => [atMs, (whole += isWait ? Math.min(ms, longestWait) : ms)] as const,
  );
  return new Map(places.map(([atMs, place]) => [atMs, place / (whole || 1)]));
}

export function Waterfall({
  spans,
  chosen,
  choose,
}: {
  spans: Span[];
  chosen: number;
  choose: (index: number) => void;
}) {
  const nowMs = Date.now();
  const endOf = (span: Span): number => Math.max(span.startMs, span.endMs ?? nowMs);
  const places = placesOf(spans, endOf);
  function barOf(span: Span) {
    const [from, to] = [places.get(span.startMs)!, places.get(endOf(span))!];
    return { marginLeft: `${from * 99}%`, width: `${(to - from) * 99}%` };
  }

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
            <i style={barOf(span)} />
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
