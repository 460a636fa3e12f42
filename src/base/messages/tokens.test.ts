import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { countTokens } from 'gpt-tokenizer';
import { expect, test } from 'vitest';
import { estimateTokens, splitByTokens } from './tokens.ts';

test.each([
  [
    'English',
    'I ordered an air purifier last week and it has not come. Please find out where it is, or refund me in full.',
  ],
  [
    'Chinese',
    '我上周在贵公司网站订购了一台空气净化器，但是到现在还没有收到货。请帮我查询物流信息，如果已经丢失，我希望全额退款。',
  ],
  ['JSON', JSON.stringify(Array.from({ length: 30 }, (_, n) => ({ order_id: `#W${7919 * n}`, price: n * 12.37 })))],
  ['code', readFileSync(import.meta.filename, 'utf8')],
  ['base64', createHash('shake256', { outputLength: 900 }).digest('base64')],
])('the estimate for %s is near a real count', (_, text) => {
  expect(estimateTokens(text) / countTokens(text)).toBeGreaterThan(0.9);
  expect(estimateTokens(text) / countTokens(text)).toBeLessThan(1.3);
});

test('pieces are well formed, fit, and add up to the text', () => {
  const splits = (text, tokens) => {
    const pieces = [...splitByTokens(text, tokens)];
    expect(pieces.join('')).toBe(text);
    expect(pieces.every((piece) => piece.isWellFormed() && estimateTokens(piece) <= tokens)).toBe(true);
  };
  const text = fc.string({ unit: 'grapheme', size: 'large' });
  return fc.assert(fc.property(text, fc.integer({ min: 8, max: 60 }), splits), { seed: 1 });
});
