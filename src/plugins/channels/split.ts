/** Cuts at a line's end or a space where there is one, and never inside a character. */
export function split(text: string, longest: number): string[] {
  const parts: string[] = [];
  let rest = text.trim();
  while (rest.length > longest) {
    const head = rest.slice(0, longest).replace(/[\ud800-\udbff]$/, '');
    const end = [head.lastIndexOf('\n'), head.lastIndexOf(' ')].find((at) => at > longest / 2) ?? head.length;
    parts.push(rest.slice(0, end));
    rest = rest.slice(end).trimStart();
  }
  return rest ? [...parts, rest] : parts;
}
