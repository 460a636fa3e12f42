// Checksums and national formats come from `validator`. Each is loaded when a text first holds a candidate for it.
import { createRequire } from 'node:module';
import { lazily } from '../../../base/lazy.ts';

type Luhn = (digits: string) => boolean;
type IdentityCard = (id: string, locale: string) => boolean;
type Iban = { default(text: string): boolean; locales: string[] };

// Each is spelt out in full, so that the build can make it visible to an app's bundler.
const luhn = lazily(() => createRequire(import.meta.url)('validator/lib/isLuhnNumber.js') as Luhn);
const identityCard = lazily(() => createRequire(import.meta.url)('validator/lib/isIdentityCard.js') as IdentityCard);
const iban = lazily(() => createRequire(import.meta.url)('validator/lib/isIBAN.js') as Iban);
const ean = lazily(() => createRequire(import.meta.url)('validator/lib/isEAN.js') as Luhn);

export const isBarcode = (digits: string): boolean => ean()(digits);
export const passesLuhn = (digits: string): boolean => luhn()(digits);
export const isChineseId = (id: string): boolean => identityCard()(id, 'zh-CN');
export const isIban = (text: string): boolean => iban().default(text);
export const isIbanCountry = (code: string): boolean => iban().locales.includes(code.toUpperCase());
