import { expect, test } from 'vitest';
import { VectorIndex } from '../../src/memory/vectors.ts';
import { exactlyNearest, topicalVectors } from './vectors.ts';

test('a large index finds what an exact scan finds, also as it grows and under a narrow filter', () => {
  const vectors = topicalVectors(7001);
  const query = vectors.pop();
  const index = new VectorIndex();
  const nearest = (allows) => index.nearest(query, 5, allows).map(([place]) => place);
  for (const [place, vector] of vectors.entries()) {
    index.add(place, vector);
    if (place === 5500) nearest(() => true);
  }

  expect(nearest(() => true)).toEqual(exactlyNearest(vectors, query, 5));
  expect(nearest((place) => place < 50)).toEqual(exactlyNearest(vectors.slice(0, 50), query, 5));
});
