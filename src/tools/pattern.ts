// A schema's patterns are often written for Java or Python, which allow more than JavaScript's Unicode mode.
const ANCHORS: Record<string, string> = { A: '^', Z: '$', z: '$' };
/** Outside Unicode mode these would pass as plain letters, and so mean something else. */
const FOREIGN_ESCAPE = /(?<!\\)(\\\\)*\\(?![bBdDfknrsStvwWx]|u(?!\{))[A-Za-z]/;

/** Throws if the pattern cannot be read as its writer meant it. */
export function compilePattern(pattern: string): RegExp {
  const source = pattern.replaceAll(/\\(.)/gsu, (whole, char: string) => {
    if (/[\dA-Za-z]/.test(char)) return ANCHORS[char] ?? whole;
    return char.length > 1 ? char : `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
  try {
    return new RegExp(source, 'u');
  } catch (error) {
    if (FOREIGN_ESCAPE.test(source)) throw error;
    // Such as [\w-.], or a brace that repeats nothing.
    return new RegExp(source);
  }
}

export function isPattern(pattern: unknown): boolean {
  try {
    return Boolean(compilePattern(String(pattern)));
  } catch {
    return false;
  }
}
