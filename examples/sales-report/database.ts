// The shop's database, made from the CSV files, and the queries on it. Sums are rounded to cents once, at the end.
import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import type { Sales } from './sales.ts';

export type Change = { measure: string; week: number; previousWeek: number; change: number };

const TABLES = `
  DROP TABLE IF EXISTS orders; DROP TABLE IF EXISTS categories; DROP TABLE IF EXISTS lines;
  CREATE TABLE orders (day TEXT); CREATE TABLE categories (name TEXT);
  CREATE TABLE lines (day TEXT, category TEXT, millionths INTEGER)`;

export const DESCRIBE_SALES = `
  SELECT min(day) AS firstOrder, max(day) AS lastOrder,
    date(max(day), '-6 days', 'weekday 0', '-6 days') AS lastFullWeekStart
  FROM orders`;

const IN_WEEK = `day BETWEEN :weekStart AND date(:weekStart, '+6 days')`;
const IN_WEEK_BEFORE = `day BETWEEN date(:weekStart, '-7 days') AND date(:weekStart, '-1 day')`;
const cents = (when: string): string => `round(coalesce(sum(millionths) FILTER (WHERE ${when}), 0) / 10000.0)`;

/** The orders, the revenue, and then each category from the largest fall to the largest rise. */
export const COMPARE_WEEKS = `
  SELECT measure, now / 100.0 AS week, earlier / 100.0 AS previousWeek, (now - earlier) / 100.0 AS change FROM (
    SELECT 1 AS part, 'Orders' AS measure, 100 * count(*) FILTER (WHERE ${IN_WEEK}) AS now,
      100 * count(*) FILTER (WHERE ${IN_WEEK_BEFORE}) AS earlier FROM orders
    UNION ALL SELECT 2, 'Revenue', ${cents(IN_WEEK)}, ${cents(IN_WEEK_BEFORE)} FROM lines
    UNION ALL SELECT 3, name, ${cents(IN_WEEK)}, ${cents(IN_WEEK_BEFORE)}
      FROM categories LEFT JOIN lines ON category = name GROUP BY name
  ) ORDER BY part, change, measure`;

export function writeDatabase(path: string, { orderDays, categories, lines }: Sales): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const database = new DatabaseSync(path);
  database.exec(`BEGIN; ${TABLES}`);
  const insert = (into: string, rows: (string | bigint)[][]): void => {
    const statement = database.prepare(`INSERT INTO ${into}`);
    for (const row of rows) statement.run(...row);
  };
  insert(
    'orders VALUES (?)',
    orderDays.map((day) => [day]),
  );
  insert(
    'categories VALUES (?)',
    categories.map((name) => [name]),
  );
  insert(
    'lines VALUES (?, ?, ?)',
    lines.map((line) => [line.day, line.category, line.millionths]),
  );
  database.exec('COMMIT');
  database.close();
}

export function compareWeeks(path: string, weekStart: string): Change[] {
  const database = new DatabaseSync(path, { readOnly: true });
  try {
    return database.prepare(COMPARE_WEEKS).all({ weekStart }) as Change[];
  } finally {
    database.close();
  }
}
