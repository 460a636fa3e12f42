// Two queries and three ready-made tools, all declared, and one function that puts the report together.
import { writeFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { type Config, defineTool, ToolError } from 'longrein';
import * as z from 'zod';
import { COMPARE_WEEKS, compareWeeks, DESCRIBE_SALES } from './database.ts';
import type { Robot } from './dingtalk.ts';
import { reportOf } from './report.ts';

const FILE_NAMES: Record<string, string> = { '.svg': 'chart.svg', '.png': 'chart.png', '.xlsx': 'sales.xlsx' };

const weekStart = z.iso.date().describe("The week's first day, as YYYY-MM-DD.");

const writeReport = (database: string, outFolder: string) =>
  defineTool({
    name: 'write_report',
    description: "Saves the week's report: your summary, your chart and workbook, and a table made from the data.",
    inputSchema: z.object({
      weekStart,
      summary: z.string().min(1).describe('One paragraph of plain text.'),
      files: z.array(z.string()).describe("The ids of the chart's files and of the workbook."),
    }),
    // Writing the same files again changes nothing, so after a crash this is simply run again.
    effect: 'idempotent',
    async execute(args, { artifacts }) {
      const refuse = (error: Error): never => {
        throw new ToolError(error.message);
      };
      const opened = await Promise.all(args.files.map((id) => artifacts.get(id))).catch(refuse);
      const files = new Map(opened.map(({ name, data }) => [FILE_NAMES[extname(name)], data]));
      if (!files.has('chart.svg') || !files.has('sales.xlsx'))
        throw new ToolError('"files" must hold an SVG chart and a workbook. Make them first.');
      for (const [name, data] of files) if (name) await writeFile(join(outFolder, name), data);
      const path = join(outFolder, 'report.md');
      await writeFile(path, reportOf(args.weekStart, compareWeeks(database, args.weekStart), args.summary));
      return { path };
    },
  });

export const salesTools = (database: string, outFolder: string, robot: Robot): Config['tools'] => [
  {
    name: 'describe_sales',
    description: 'Which days the sales data covers, and the Monday of its last full week.',
    sql: { database, statement: DESCRIBE_SALES },
  },
  {
    name: 'compare_weeks',
    description:
      'One week against the week before: orders, revenue, then revenue by category from the largest fall to the largest rise.',
    inputSchema: z.object({ weekStart }),
    sql: { database, statement: COMPARE_WEEKS },
  },
  { use: 'chart' },
  { use: 'workbook' },
  writeReport(database, outFolder),
  { use: 'dingtalk', with: robot },
];
