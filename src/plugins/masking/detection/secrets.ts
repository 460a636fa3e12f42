// API keys, private keys and passwords. Each expression starts once in a word, so none is quadratic.
import { eachMatch, type PiiSpan } from './span.ts';

/** How vendors' keys begin, and what follows. `{20,}` would overflow V8's stack on a very long word; `*` does not. */
const KEY_FORMS: [prefixes: string[], rest: string][] = [
  [['sk-', 'xai-', 'glpat-', 'pypi-', 'github_pat_', 'ya29.'], '[\\w-]{20}[\\w-]*'],
  [['sk_live_', 'sk_test_', 'rk_live_', 'rk_test_', 'whsec_'], '[A-Za-z\\d]{16}[A-Za-z\\d]*'],
  [['ghp_', 'gho_', 'ghu_', 'ghs_', 'ghr_', 'npm_', 'hf_', 'gsk_', 'shpat_', 'dop_v1_'], '[A-Za-z\\d]{30}[A-Za-z\\d]*'],
  [['xoxb-', 'xoxp-', 'xoxa-', 'xoxr-', 'xoxs-', 'xapp-'], '[A-Za-z\\d-]{16}[A-Za-z\\d-]*'],
  [['AKIA', 'ASIA'], '[A-Z\\d]{16}\\b'],
  [['LTAI', 'AKID'], '[A-Za-z\\d]{16,32}\\b'],
  [['AIza'], '[\\w-]{35}'],
  [['SG.'], '[\\w-]{16,32}\\.[\\w-]{32}[\\w-]*'],
  [['eyJ'], '[\\w-]{8}[\\w-]*\\.eyJ[\\w-]{8}[\\w-]*\\.[\\w-]*'],
];

export const KEY_PREFIXES = KEY_FORMS.flatMap(([prefixes]) => prefixes);

const anyOf = (prefixes: string[]): string => `(?:${prefixes.join('|').replaceAll('.', '\\.')})`;
const KEY = new RegExp(`(?<![\\w-])(?:${KEY_FORMS.map(([prefixes, rest]) => anyOf(prefixes) + rest).join('|')})`, 'g');

/** Without its last line, a block is taken as far as its base64 goes. */
const PRIVATE_KEY =
  /-----BEGIN [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s{0,8}[A-Z][A-Za-z-]{1,20}: [^\n]{0,80}\n){0,4}[A-Za-z\d+/=\s]*(?:-----END [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?/g;

/** Up to where the value starts. */
export const SECRET_LABEL = `(?:api[ _-]?key|secret(?:[ _-]?(?:access[ _-]?)?key)?|private[ _-]?key|(?:access|refresh|auth|api|bot)[ _-]?token|pass(?:word|wd|phrase)|密码|密钥)["']? {0,4}(?:[:=]|is:? |是|为) {0,4}`;
const LABELLED = new RegExp(`${SECRET_LABEL}(?:(["'])([^"'\\n\\0]{6,128})(?=\\1)|["']?([!#-&(-[\\]-~]{6,4096}))`, 'gi');
const AUTHORIZATION = /(?:Bearer|uthorization["']?: {0,2}["']?Basic) ([\w.~+/-]{16}[\w.~+/-]*=*)/g;
const URL_PASSWORD = /:\/\/[^\s:/@"]{0,64}:([^\s/@"]{3,128})(?=@)/g;

// One pass tells whether a key can be there. Looking back from a prefix's punctuation is four times as fast.
const isPunctuated = (prefix: string): boolean => /[-_.]$/.test(prefix);
const HINT = new RegExp(
  `[-_.](?<=${anyOf(KEY_PREFIXES.filter(isPunctuated))})|${anyOf(KEY_PREFIXES.filter((each) => !isPunctuated(each)))}|BEGIN|Bearer|Basic|://`,
);

/** Code, a template, a mask or a plain word stands where a secret would. */
const isNoSecret = (value: string, isQuoted: boolean): boolean =>
  /^(?:[$<{[*]|process\.env|os\.environ)/.test(value) || (!isQuoted && (!/\d/.test(value) || value.includes('(')));

export function findSecrets(text: string, found: PiiSpan[]): void {
  const add = (end: number, value: string): void => void found.push({ kind: 'secret', start: end - value.length, end });
  if (HINT.test(text)) {
    eachMatch(PRIVATE_KEY, text, ({ 0: block, index }) => add(index + block.trimEnd().length, block.trimEnd()));
    for (const pattern of [KEY, AUTHORIZATION, URL_PASSWORD]) {
      eachMatch(pattern, text, ({ 0: whole, 1: value = whole, index }) => {
        // "sk-learn-pipeline-example" is a name: random keys have a digit or a capital.
        const isRandom = pattern === URL_PASSWORD || /[\dA-Z]/.test(value);
        if (isRandom && !isNoSecret(value, true)) add(index + whole.length, value);
      });
    }
  }
  eachMatch(LABELLED, text, ({ 0: whole, 2: quoted, 3: bare = '', index }) => {
    const value = quoted ?? bare.replace(/(?:[,;&}].*|[.)?]{1,3})$/, '');
    const start = index + whole.length - (quoted ?? bare).length;
    if (value.length >= 6 && !isNoSecret(value, quoted !== undefined)) add(start + value.length, value);
  });
}
