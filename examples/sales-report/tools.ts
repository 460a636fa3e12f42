import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { defineTool } from 'longrein';
import * as z from 'zod';
import { chartOf, reportOf } from './report.ts';
import { compareWeeks, lastFullWeek, readSales } from './sales.ts';

const weekStart = z.iso.date().describe("The week's first day, as YYYY-MM-DD.");

export const salesTools = (dataFolder: string, outFolder: string) => [
  defineTool({
    name: 'describe_sales',
    description: 'Which days and categories the sales data covers, and its last full week.',
    inputSchema: z.object({}),
    effect: 'read',
    execute() {
      const sales = readSales(dataFolder);
      const { orderDays, categories } = sales;
      return { firstOrder: orderDays[0], lastOrder: orderDays.at(-1), lastFullWeek: lastFullWeek(sales), categories };
    },
  }),
  defineTool({
    name: 'compare_weeks',
    description: "One week's revenue by category against the week before, from the largest fall to the largest rise.",
    inputSchema: z.object({ weekStart }),
    effect: 'read',
    execute: (args) => compareWeeks(readSales(dataFolder), args.weekStart),
  }),
  defineTool({
    name: 'write_report',
    description: "Writes the week's report: your summary, then a chart and a table that it makes from the data.",
    inputSchema: z.object({ weekStart, summary: z.string().min(1).describe('One paragraph of plain text.') }),
    // Writing the same files again changes nothing, so after a crash this is simply run again.
    effect: 'idempotent',
    async execute(args) {
      const comparison = compareWeeks(readSales(dataFolder), args.weekStart);
      const path = join(outFolder, 'report.md');
      await mkdir(outFolder, { recursive: true });
      await writeFile(join(outFolder, 'chart.svg'), chartOf(comparison.categories));
      await writeFile(path, reportOf(comparison, args.summary, 'chart.svg'));
      return { path };
    },
  }),
];
