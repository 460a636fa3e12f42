// The figures. Revenue is summed exactly and rounded to cents once, at the end.
import { ToolError } from 'longrein';
import { type Cell, readTable, wrongCell } from './table.ts';
import { dateReader, DAY_MS, isoDay, numberReader, ONE } from './values.ts';

export type Period = { from: string; to: string };
export type Totals = Period & { orders: number; revenue: number };
export type CategoryChange = { category: string; week: number; previousWeek: number; change: number };
/** `categories` runs from the largest fall to the largest rise. */
export type Comparison = { week: Totals; previousWeek: Totals; categories: CategoryChange[] };

type Line = { day: string; category: string; revenue: bigint };
export type Sales = { orderDays: string[]; categories: string[]; lines: Line[] };

const CENT = ONE ** 3n / 100n;

const toMoney = (exact: bigint): number => Number((exact + (exact < 0n ? -CENT : CENT) / 2n) / CENT) / 100;

export const addDays = (day: string, days: number): string => isoDay(Date.parse(day) + days * DAY_MS);

/** Spreadsheets turn the id 10248 into 10,248 or 10248.0. */
const idOf = ({ text }: Cell): string =>
  text
    .replace(/[.,]0{1,2}$/, '')
    .replaceAll(/[.,\s]|^0+/g, '')
    .toLowerCase();

function indexBy<Row, Value>(rows: Row[], id: (row: Row) => Cell, value: (row: Row) => Value, file: string) {
  const index = new Map<string, Value>();
  for (const row of rows) {
    if (index.has(idOf(id(row)))) throw wrongCell(id(row), 'is there twice. Remove one of the rows.');
    index.set(idOf(id(row)), value(row));
  }
  const find = (cell: Cell): Value => {
    const found = index.get(idOf(cell));
    if (found === undefined) throw wrongCell(cell, `is not in ${file}.`);
    return found;
  };
  return { find, values: [...index.values()] };
}

export function readSales(folder: string): Sales {
  const orderRows = readTable(folder, 'orders.csv', ['orderID', 'orderDate']);
  const productRows = readTable(folder, 'products.csv', ['productID', 'categoryID']);
  const categoryRows = readTable(folder, 'categories.csv', ['categoryID', 'categoryName']);
  const lineRows = readTable(folder, 'order_details.csv', [
    'orderID',
    'productID',
    'unitPrice',
    'quantity',
    'discount',
  ]);
  if (orderRows.length === 0 || lineRows.length === 0) throw new ToolError(`${folder} holds no orders.`);

  const toDay = dateReader(orderRows.map((row) => row.orderDate));
  const toNumber = numberReader(lineRows.flatMap((row) => [row.unitPrice, row.quantity, row.discount]));
  const days = indexBy(
    orderRows,
    (row) => row.orderID,
    (row) => toDay(row.orderDate),
    'orders.csv',
  );
  const categories = indexBy(
    categoryRows,
    (row) => row.categoryID,
    (row) => row.categoryName.text,
    'categories.csv',
  );
  const products = indexBy(
    productRows,
    (row) => row.productID,
    (row) => row.categoryID,
    'products.csv',
  );

  const lines = lineRows.map((row): Line => {
    const discount = /^(null)?$/i.test(row.discount.text) ? 0n : toNumber(row.discount);
    if (discount < 0n || discount > ONE)
      throw wrongCell(row.discount, 'is not a share from 0 to 1. Write 15% as 0.15.');
    const revenue = toNumber(row.unitPrice) * toNumber(row.quantity) * (ONE - discount);
    return { day: days.find(row.orderID), category: categories.find(products.find(row.productID)), revenue };
  });
  return { orderDays: days.values.toSorted(), categories: [...new Set(categories.values)], lines };
}

/** The last week from Monday to Sunday that ends by the day of the last order. */
export function lastFullWeek({ orderDays }: Sales): Period {
  const lastDay = orderDays.at(-1) ?? '';
  const sunday = addDays(lastDay, -new Date(lastDay).getUTCDay());
  return { from: addDays(sunday, -6), to: sunday };
}

export function compareWeeks(sales: Sales, monday: string): Comparison {
  const weekFrom = (from: string) => {
    const to = addDays(from, 6);
    const isIn = (day: string): boolean => day >= from && day <= to;
    const lines = sales.lines.filter((line) => isIn(line.day));
    const sum = (category?: string): bigint =>
      lines.reduce(
        (total, line) => (category === undefined || line.category === category ? total + line.revenue : total),
        0n,
      );
    return { sum, totals: { from, to, orders: sales.orderDays.filter(isIn).length, revenue: toMoney(sum()) } };
  };
  const [week, before] = [weekFrom(monday), weekFrom(addDays(monday, -7))];
  const categories = sales.categories.map((category) => {
    const [now, earlier] = [toMoney(week.sum(category)), toMoney(before.sum(category))];
    return { category, week: now, previousWeek: earlier, change: Math.round((now - earlier) * 100) / 100 };
  });
  return {
    week: week.totals,
    previousWeek: before.totals,
    categories: categories.toSorted((a, b) => a.change - b.change),
  };
}
