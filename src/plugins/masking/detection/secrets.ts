// API keys, private keys and credentials that are known by their form. Each expression starts once in a word, so none is quadratic.
import { isStandIn } from './passwords.ts';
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

const AUTHORIZATION = /(?:Bearer|uthorization["']?: {0,2}["']?(?:Basic|Token)) ([\w.~+/-]{16}[\w.~+/-]*=*)/g;
const URL_PASSWORD = /:\/\/[^\s:/@"]{0,64}:([^\s/@"]{3,128})(?=@)/g;
const CURL_PASSWORD = /curl [^\n]{0,60}?(?<= )(?:-u|--user) ["']?[^\s:]{1,64}:([^\s"']{3,128})/g;

// One pass tells whether a key can be there. Looking back from a prefix's punctuation is four times as fast.
const isPunctuated = (prefix: string): boolean => /[-_.]$/.test(prefix);
const HINT = new RegExp(
  `[-_.](?<=${anyOf(KEY_PREFIXES.filter(isPunctuated))})|${anyOf(KEY_PREFIXES.filter((each) => !isPunctuated(each)))}|BEGIN|Bearer|Basic|Token |curl |://`,
);

export function findSecrets(text: string, found: PiiSpan[]): void {
  const add = (end: number, value: string): void => void found.push({ kind: 'secret', start: end - value.length, end });
  if (HINT.test(text)) {
    eachMatch(PRIVATE_KEY, text, ({ 0: block, index }) => add(index + block.trimEnd().length, block.trimEnd()));
    for (const pattern of [KEY, AUTHORIZATION, URL_PASSWORD, CURL_PASSWORD]) {
      eachMatch(pattern, text, ({ 0: whole, 1: value = whole, index }) => {
        // "sk-learn-pipeline-example" is a name: random keys have a digit or a capital.
        const isRandom = pattern === URL_PASSWORD || pattern === CURL_PASSWORD || /[\dA-Z]/.test(value);
        if (isRandom && !isStandIn(value)) add(index + whole.length, value);
      });
    }
  }
}
