export type SqlValue = string | number | Uint8Array | null;

/** A statement with `?` for each value. */
export class Sql {
  readonly text: string;
  readonly values: readonly SqlValue[];

  constructor(text: string, values: readonly SqlValue[] = []) {
    this.text = text;
    this.values = values;
  }
}

const plainTexts = new WeakMap<TemplateStringsArray, string>();

const isValue = (part: unknown): part is SqlValue => !(part instanceof Sql) && !Array.isArray(part);

/** Values become parameters, never text. A nested `Sql` is spliced in, and a list becomes `?, ?, …`. */
export function sql(texts: TemplateStringsArray, ...parts: (SqlValue | readonly SqlValue[] | Sql)[]): Sql {
  if (parts.every(isValue)) {
    // One string for each place in the code, so that looking up its prepared statement need not hash it again.
    let text = plainTexts.get(texts);
    if (text === undefined) plainTexts.set(texts, (text = texts.join('?')));
    return new Sql(text, parts);
  }
  let text = texts[0] ?? '';
  const values: SqlValue[] = [];
  for (const [index, part] of parts.entries()) {
    const list = (Array.isArray(part) ? part : [part]) as SqlValue[];
    const piece = part instanceof Sql ? part : new Sql(list.map(() => '?').join(', '), list);
    text += piece.text + texts[index + 1];
    values.push(...piece.values);
  }
  return new Sql(text, values);
}

export const listOf = (parts: readonly Sql[]): Sql =>
  new Sql(
    parts.map(({ text }) => text).join(', '),
    parts.flatMap(({ values }) => values),
  );

/** Joins the conditions that are present with AND. */
export function allOf(...conditions: (Sql | false | undefined)[]): Sql {
  return conditions.reduce<Sql>((all, condition) => (condition ? sql`${all} AND ${condition}` : all), sql`TRUE`);
}

/** `column = value`, or no condition when there is no value. */
export const matches = (column: Sql, value: string | undefined): Sql | false =>
  value !== undefined && sql`${column} = ${value}`;

export const tableNamed = (name: string): Sql => new Sql(`"${name.replaceAll('"', '""')}"`);
