import { type KeyboardEvent, useLayoutEffect, useRef, useState } from 'react';
import { duration, t, term } from '../words.ts';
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

/** The time from the start at which this place lies. */
function elapsedAt(places: Map<number, number>, place: number): number {
  const points = [...places];
  const next = Math.max(
    0,
    points.findIndex(([, each]) => each >= place),
  );
  const [[fromMs, from], [toMs, to]] = [points[Math.max(0, next - 1)]!, points[next]!];
  return fromMs - points[0]![0] + (to > from ? ((toMs - fromMs) * (place - from)) / (to - from) : 0);
}

const ROW_PX = 30;
/** A run may have thousands of rows, so only this many are drawn on each side of the first in sight. */
const NEARBY = 40;

const KINDS = {
  model: t('Model', '模型'),
  tool: t('Tool', '工具'),
  wait: t('Wait, drawn short if long', '等待（过长时缩短显示）'),
  bad: t('Failed or denied', '失败或被驳回'),
};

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

  const box = useRef<HTMLDivElement>(null);
  const [opensAt] = useState(Math.max(0, chosen - 8));
  const [first, setFirst] = useState(opensAt);
  const drawn = [...spans.entries()].filter(([index]) => index === chosen || Math.abs(index - first) < NEARBY);
  useLayoutEffect(() => void (box.current!.scrollTop = opensAt * ROW_PX), [opensAt]);

  const walkedTo = useRef<number>(undefined);
  useLayoutEffect(() => {
    if (walkedTo.current === chosen) box.current!.querySelector<HTMLElement>('[aria-pressed="true"]')!.focus();
  }, [chosen]);

  /** The rows are one stop of the Tab key. */
  function moveByKey(event: KeyboardEvent<HTMLElement>): void {
    const index = { ArrowUp: chosen - 1, ArrowDown: chosen + 1, Home: 0, End: spans.length - 1 }[event.key];
    if (index === undefined || !spans[index]) return;
    event.preventDefault();
    walkedTo.current = index;
    choose(index);
  }

  return (
    <>
      <div
        ref={box}
        className="waterfall"
        onKeyDown={moveByKey}
        onScroll={({ currentTarget }) => setFirst(Math.floor(currentTarget.scrollTop / ROW_PX))}
      >
        <div className="axis quiet">
          <small>{t('Time from the start', '距开始的时间')}</small>
          <span>
            {[0, 0.5, 1].map((place) => (
              <small key={place}>{duration(elapsedAt(places, place))}</small>
            ))}
          </span>
        </div>
        <div className="rows" style={{ height: spans.length * ROW_PX }}>
          {drawn.map(([index, span]) => (
            <button
              key={index}
              style={{ top: index * ROW_PX, height: ROW_PX }}
              aria-pressed={index === chosen}
              tabIndex={index === chosen ? 0 : -1}
              data-depth={span.depth}
              data-kind={span.isBad ? 'bad' : span.kind}
              onClick={() => choose(index)}
            >
              <span className="clip" title={span.name} style={{ paddingLeft: 14 * span.depth }}>
                {span.name}
                {span.outcome && <em> {term(span.outcome)}</em>}
              </span>
              <span className="track">
                <i style={barOf(span)} />
              </span>
              <small className="quiet">{span.kind !== 'mark' && duration(endOf(span) - span.startMs)}</small>
            </button>
          ))}
        </div>
      </div>
      <small className="row legend quiet">
        {Object.entries(KINDS).map(([kind, name]) => (
          <span key={kind} data-kind={kind}>
            <i /> {name}
          </span>
        ))}
      </small>
    </>
  );
}
