// Checksums and national formats come from `validator`. Each is loaded when a text first holds a candidate for it.
import { createRequire } from 'node:module';

function onFirstUse<Module>(name: string): () => Module {
  let loaded: Module | undefined;
  return () => (loaded ??= createRequire(import.meta.url)(`validator/lib/${name}.js`) as Module);
}

const luhn = onFirstUse<(digits: string) => boolean>('isLuhnNumber');
const identityCard = onFirstUse<(id: string, locale: string) => boolean>('isIdentityCard');
const iban = onFirstUse<{ default(text: string): boolean; locales: string[] }>('isIBAN');

export const passesLuhn = (digits: string): boolean => luhn()(digits);
export const isChineseId = (id: string): boolean => identityCard()(id, 'zh-CN');
export const isIban = (text: string): boolean => iban().default(text);
export const isIbanCountry = (code: string): boolean => iban().locales.includes(code.toUpperCase());
