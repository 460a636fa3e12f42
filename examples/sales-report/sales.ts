// Joins the four CSV files into order lines. Revenue is held exactly, in millionths.
import { ToolError } from 'longrein';
import { type Cell, readTable, wrongCell } from './table.ts';
import { dateReader, numberReader, ONE } from './values.ts';

type Line = { day: string; category: string; millionths: bigint };
export type Sales = { orderDays: string[]; categories: string[]; lines: Line[] };

const MILLIONTH = ONE ** 3n / 1_000_000n;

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

export async function readSales(folder: string): Promise<Sales> {
  const orderRows = await readTable(folder, 'orders.csv', ['orderID', 'orderDate']);
  const productRows = await readTable(folder, 'products.csv', ['productID', 'categoryID']);
  const categoryRows = await readTable(folder, 'categories.csv', ['categoryID', 'categoryName']);
  const lineRows = await readTable(folder, 'order_details.csv', [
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
    ({ categoryName }) => {
      if (!categoryName.text) throw wrongCell(categoryName, 'is empty. Give the category a name.');
      return categoryName.text;
    },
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
    const millionths = (toNumber(row.unitPrice) * toNumber(row.quantity) * (ONE - discount)) / MILLIONTH;
    return { day: days.find(row.orderID), category: categories.find(products.find(row.productID)), millionths };
  });
  return { orderDays: days.values, categories: [...new Set(categories.values)], lines };
}
