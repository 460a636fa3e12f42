// Writes the example's made-up data: four weeks of a small hardware shop. Every run writes the same files.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { addDays } from './values.ts';

const CATALOGUE = {
  Garden: ['Hose reel', 'Pruning shears'],
  Kitchen: ['Cast-iron pan', 'Bread knife'],
  Lighting: ['Desk lamp', 'String lights'],
  Paint: ['Wall paint 5 l', 'Roller set'],
  Storage: ['Shelf unit', 'Crate'],
  Tools: ['Cordless drill', 'Spirit level'],
};

let seed = 7;
function between(least: number, most: number): number {
  seed = (seed * 48_271) % 2_147_483_647;
  return least + (seed % (most - least + 1));
}

function write(name: string, header: string, rows: (string | number)[][]): void {
  writeFileSync(
    join(import.meta.dirname, 'data', name),
    `${[header, ...rows.map((row) => row.join(','))].join('\n')}\n`,
  );
}

const products = Object.values(CATALOGUE).flatMap((names, category) =>
  names.map((name) => ({ name, category: category + 1, price: (between(900, 8900) / 100).toFixed(2) })),
);
const orders = Array.from(
  { length: 60 },
  (_, index) => [1001 + index, addDays('2026-03-02', Math.floor(index / 2))] as const,
);
const lines = orders.flatMap(([id]) =>
  [...new Set([between(1, 12), between(1, 12)])].map((product) => [
    id,
    product,
    products[product - 1]?.price ?? '',
    between(1, 9),
    between(0, 3) === 0 ? 0.1 : 0,
  ]),
);

write(
  'categories.csv',
  'categoryID,categoryName',
  Object.keys(CATALOGUE).map((name, index) => [index + 1, name]),
);
write(
  'products.csv',
  'productID,productName,categoryID',
  products.map(({ name, category }, index) => [index + 1, name, category]),
);
write(
  'orders.csv',
  'orderID,orderDate',
  orders.map((order) => [...order]),
);
write('order_details.csv', 'orderID,productID,unitPrice,quantity,discount', lines);
