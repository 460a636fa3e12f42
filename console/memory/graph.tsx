import type { Relation } from '../../src/plugins/memory/store/memory.ts';
import { Empty } from '../parts/basics.tsx';
import { t } from '../words.ts';

/** The entities on a ring, with a line for each relation. */
export function Graph({ relations }: { relations: Relation[] }) {
  if (relations.length === 0) return <Empty>{t('No relations.', '没有关系。')}</Empty>;
  const names = [...new Set(relations.flatMap(({ from, to }) => [from, to]))];
  function placeOf(name: string): { x: number; y: number } {
    const angle = (names.indexOf(name) / names.length) * 2 * Math.PI;
    return { x: 170 * Math.sin(angle), y: -115 * Math.cos(angle) };
  }
  return (
    <svg className="graph" viewBox="-240 -150 480 290">
      {relations.map(({ from, type, to }, index) => {
        const [start, end] = [placeOf(from), placeOf(to)];
        return (
          <g key={index}>
            <title>{`${from} ${type} ${to}`}</title>
            <line x1={start.x} y1={start.y} x2={end.x} y2={end.y} />
            <circle cx={start.x * 0.1 + end.x * 0.9} cy={start.y * 0.1 + end.y * 0.9} r={3} />
            <text x={(start.x + end.x) / 2} y={(start.y + end.y) / 2}>
              {type}
            </text>
          </g>
        );
      })}
      {names.map((name) => (
        <text key={name} className="entity" {...placeOf(name)}>
          {name}
        </text>
      ))}
    </svg>
  );
}
