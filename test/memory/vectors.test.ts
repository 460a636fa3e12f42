import { expect, test } from 'vitest';
import { cosine } from '../../src/models/embedders/vectors.ts';
import { rotationOf } from '../../src/plugins/memory/store/pgvector.ts';
import { exactlyNearest, indexOf, topicalVectors } from './vectors.ts';

test('the shortlist holds what an exact scan finds, also under a narrow filter', () => {
  const vectors = topicalVectors(7001);
  const query = vectors.pop();
  const nearest = indexOf(vectors);

  expect(nearest(query, 5, () => true)).toEqual(exactlyNearest(vectors, query, 5));
  expect(nearest(query, 5, (seq) => seq <= 50)).toEqual(exactlyNearest(vectors.slice(0, 50), query, 5));
});

test('a rotation keeps distances, and neither the vector nor its values', () => {
  const [a, b] = topicalVectors(2);
  const rotate = rotationOf('secret', 384);
  const spike = new Float32Array(384).fill(1, 0, 1);

  expect(cosine(rotate(a), rotate(b))).toBeCloseTo(cosine(a, b), 4);
  expect(Math.abs(cosine(rotate(a), a))).toBeLessThan(0.2);
  expect(Math.abs(cosine(rotate(a), rotationOf('another', 384)(a)))).toBeLessThan(0.2);
  expect(Math.max(...rotate(spike).map(Math.abs))).toBeLessThan(0.5);
});
