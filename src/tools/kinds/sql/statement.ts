export type Dialect = 'sqlite' | 'postgres';

export type Statement = {
  /** With numbered parameters. */
  text: string;
  /** The argument for each parameter, in order. */
  names: string[];
  /** The text without its strings, quoted names and comments, in lower case. */
  code: string;
};

const SHARED = [/'[^']*'/, /"[^"]*"/, /--.*/, /\/\*[^]*?\*\//];
const QUOTED: Record<Dialect, RegExp[]> = {
  sqlite: [...SHARED, /`[^`]*`/, /\[[^\]]*\]/],
  postgres: [/\b[Ee]'(?:[^'\\]|\\[^]|'')*'/, ...SHARED, /(?<!\w)\$(?<tag>(?:[A-Za-z_]\w*)?)\$[^]*?\$\k<tag>\$/],
};
// Neither a cast (`total::text`) nor a slice (`tags[1:n]`).
const PARAMETER = /(?<![:\w]):(?<name>[\p{L}_][\p{L}\p{N}_]*)/u;

/** Finds each `:name`, and splits at semicolons. An argument never becomes part of the text. */
export function parseStatements(script: string, dialect: Dialect): Statement[] {
  const tokens = new RegExp([...QUOTED[dialect], PARAMETER, /;/].map(({ source }) => source).join('|'), 'gu');
  let current: Statement = { text: '', names: [], code: '' };
  const statements = [current];
  let end = 0;
  for (const { 0: token, index, groups } of `${script}\n;`.matchAll(tokens)) {
    const between = script.slice(end, index);
    end = index + token.length;
    current.text += between;
    current.code += `${between.toLowerCase()} `;
    if (token === ';') statements.push((current = { text: '', names: [], code: '' }));
    else if (!groups?.name) current.text += token;
    else {
      if (!current.names.includes(groups.name)) current.names.push(groups.name);
      current.text += `${dialect === 'sqlite' ? '?' : '$'}${current.names.indexOf(groups.name) + 1}`;
    }
  }
  return statements.filter(({ code }) => code.trim() !== '');
}

/** Only a guess at the effect: what holds a read to it is the read-only transaction. */
export const isQuery = ({ code }: Statement): boolean =>
  /^[\s(]*(select|with|values|table)\b/.test(code) && !/\b(into|update|delete|for (key )?share)\b/.test(code);

export const controlsTransaction = ({ code }: Statement): boolean =>
  /^\s*(begin|start|commit|end|rollback|abort|prepare\s+transaction|set\s+transaction)\b/.test(code);

/** A parameter in a driver's own style, or a placeholder as in `http`. */
export const findForeignParameter = (
  { code, text }: Statement,
  dialect: Dialect,
  names: string[],
): string | undefined =>
  (dialect === 'sqlite' ? /(?<!\w)[?$@]\w*|\{\w+\}/ : /(?<!\w)\$\d+|\{\w+\}/).exec(code)?.[0] ??
  names.map((name) => `{${name}}`).find((placeholder) => text.includes(placeholder));
