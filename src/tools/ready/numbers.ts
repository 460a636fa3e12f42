// Numbers as spreadsheets write them into CSV. The whole table shows the decimal mark, since one value alone may not.

const pattern = (decimal: string, group: string): RegExp =>
  new RegExp(
    `^-?(?:(?:0|[1-9]\\d*|[1-9]\\d{0,2}(?:[${group} ']\\d{3})+)(?:[${decimal}]\\d+)?|\\d(?:[${decimal}]\\d+)?e[+-]\\d\\d?)$`,
    'i',
  );

const [WITH_POINT, WITH_COMMA] = [pattern('.', ','), pattern(',', '.')];
const LONGEST_NUMBER = 40;
/** An id, a postcode or a telephone number, which would be damaged as a number. */
const CODE = /^(0\d+|\d{16,})$/;

/** What the text means with a decimal point, and with a decimal comma. */
function readings(text: string): [number | undefined, number | undefined] {
  const plain =
    text.length > LONGEST_NUMBER
      ? ''
      : text
          .normalize('NFKC')
          .replace('−', '-')
          .replace(/^\((.*)\)$/, '-$1');
  return [
    WITH_POINT.test(plain) ? Number(plain.replaceAll(/[, ']/g, '')) : undefined,
    WITH_COMMA.test(plain) ? Number(plain.replaceAll(/[. ']/g, '').replace(',', '.')) : undefined,
  ];
}

/** Turns the numbers into numbers, in the columns that mostly hold them. One that could be read in two ways stays text. */
export function withNumbers(rows: string[][], separator: string): (string | number | null)[][] {
  const read = rows.map((row) => row.map(readings));
  const cells = read.flat();
  const showsPoint = cells.some(([point, comma]) => point !== undefined && comma === undefined);
  const showsComma = cells.some(([point, comma]) => point === undefined && comma !== undefined);

  function choose([point, comma]: ReturnType<typeof readings>, text: string): number | undefined {
    if (point === comma || point === undefined || comma === undefined) return point ?? comma;
    if (showsPoint !== showsComma) return showsPoint ? point : comma;
    // Where commas are decimal marks, they do not separate the values as well.
    return separator === ',' && !showsComma && text.includes('.') ? point : undefined;
  }

  const numbers = rows.map((row, at) => row.map((text, column) => choose(read[at]![column]!, text)));
  const isNumeric = (rows[0] ?? []).map((_, column) => {
    const texts = rows.map((row) => row[column] ?? '').filter(Boolean);
    const count = numbers.filter((row) => row[column] !== undefined).length;
    return 2 * count > texts.length && !texts.some((text) => CODE.test(text));
  });
  return rows.map((row, at) =>
    row.map((text, column) => (isNumeric[column] ? numbers[at]?.[column] : undefined) ?? (text || null)),
  );
}
