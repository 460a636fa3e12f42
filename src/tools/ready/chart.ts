// A chart from a table. The model picks columns and words; it never writes a Vega specification, which can run code.
import type { TopLevelSpec } from 'vega-lite';
import * as z from 'zod';
import { ToolError } from '../../base/errors.ts';
import { importOptional } from '../../base/optional.ts';
import { suggest } from '../../base/spelling.ts';
import { defineTool } from '../tool.ts';
import { asIsoDates, dateOf, PLAIN_DATE } from './dates.ts';
import { type Cell, cutOf, fileName, forXml, readTable, type Table, tableKeys } from './table.ts';

const MOST_CELLS = 100_000;
const MOST_POINTS = 5000;
const MOST_BARS = 200;
const WIDTH = 560;
const [BLUE, RED] = ['#3d6fa8', '#c0392b'];

const inputSchema = z.strictObject({
  type: z.enum(['bar', 'line', 'scatter', 'pie']),
  title: z.string().max(200).optional(),
  ...tableKeys,
  x: z.string().describe('The column with the labels, dates or numbers that the values belong to.'),
  y: z.array(z.string()).min(1).max(10).describe('The columns with the values. Each is one series.'),
  formats: z
    .array(z.enum(['svg', 'png']))
    .min(1)
    .optional()
    .describe('Both by default.'),
  name: fileName,
});

type Args = z.output<typeof inputSchema>;
type Point = { x: string | number; series: string; value: number | null; place: number };

/** Databases give exact decimals as text. */
function numberOf(cell: Cell, place: string): number | null {
  if (cell === null || cell === '') return null;
  if (typeof cell === 'number' || /^-?\d{1,30}(\.\d+)?$/.test(String(cell))) return Number(cell);
  throw new ToolError(`${place} is "${String(cell).slice(0, 50)}", which is not a plain number such as -1234.5.`);
}

function asInstants(labels: Cell[]): Cell[] {
  const dates = asIsoDates(labels).map(String);
  const isPlain = (date: string): boolean => PLAIN_DATE.test(date) && !Number.isNaN(dateOf(date).getTime());
  return dates.every(isPlain) ? dates.map((date) => dateOf(date).toJSON()) : labels;
}

function pointsOf({ columns, rows }: Table, { type, x, y }: Args): Point[] {
  const stray = [x, ...y].find((name) => !columns.includes(name));
  if (stray !== undefined) throw new ToolError(`There is no column "${stray}". ${suggest(stray, columns)}`);
  const most = type === 'bar' || type === 'pie' ? MOST_BARS : MOST_POINTS;
  if (rows.length === 0 || rows.length * y.length > most)
    throw new ToolError(`A ${type} chart takes 1 to ${most} values, and this has ${rows.length * y.length}.`);
  const written = rows.map((row) => row[columns.indexOf(x)] ?? '');
  const labels = type === 'line' || type === 'scatter' ? asInstants(written) : written;
  const points = rows.flatMap((row, place) => {
    const label = labels[place] ?? '';
    const at = typeof label === 'number' ? label : forXml(String(label).slice(0, 200));
    return y.map((series) => {
      const value = numberOf(row[columns.indexOf(series)] ?? null, `"${series}" in row ${place + 1}`);
      return { x: at, series: forXml(series), value, place };
    });
  });
  if (type === 'pie' && (y.length > 1 || points.some(({ value }) => Number(value) < 0)))
    throw new ToolError('A pie takes one column of values, none below 0. Use a bar chart.');
  const isRepeated = new Set(points.map((point) => point.x)).size < rows.length;
  if (type !== 'scatter' && isRepeated)
    throw new ToolError(`Rows share a value of "${x}", and would hide each other. Sum them up first.`);
  return points;
}

function middlewareOf(points: Point[], { type, x, y }: Args): object {
  const [xTitle, yTitle] = [forXml(x), y.length === 1 ? forXml(y.join()) : null];
  const series = { field: 'series', type: 'nominal', sort: null, title: null };
  const value = { field: 'value', type: 'quantitative', title: yTitle, axis: { tickCount: 8 } };
  const label = { field: 'x', type: 'nominal', sort: null, title: xTitle };
  const color = y.length > 1 ? series : { value: BLUE };
  if (type === 'pie') {
    const encoding = {
      theta: { field: 'value', type: 'quantitative' },
      color: { ...label, scale: { scheme: 'tableau20' } },
      order: { field: 'place' },
    };
    return { width: 300, height: 300, mark: 'arc', encoding };
  }
  if (type === 'bar') {
    const colors =
      y.length > 1
        ? { color, yOffset: series }
        : { color: { condition: { test: 'datum.value < 0', value: RED }, value: BLUE } };
    return {
      width: WIDTH,
      height: { step: y.length > 1 ? 14 : 28 },
      mark: 'bar',
      encoding: { y: { ...label, title: null }, x: value, ...colors },
    };
  }
  const areAll = (pattern: RegExp): boolean => points.every((point) => pattern.test(String(point.x)));
  const along = areAll(/^-?\d+(\.\d+)?$/)
    ? { field: 'x', type: 'quantitative', scale: { zero: false }, axis: { format: '~f' } }
    : areAll(/^\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-][\d:]+))?$/)
      ? { field: 'x', type: 'temporal', scale: { type: 'utc' }, axis: { tickCount: 6 } }
      : { ...label, axis: { labelAngle: -40, labelOverlap: true } };
  const mark = type === 'line' ? { type: 'line', point: points.length <= 60 } : { type: 'point', filled: true };
  return { width: WIDTH, height: 300, mark, encoding: { x: { ...along, title: xTitle }, y: value, color } };
}

async function svgOf(points: Point[], args: Args, note?: string): Promise<string> {
  const [vega, { compile }] = await importOptional('vega vega-lite', 'The chart tool', () =>
    Promise.all([import('vega'), import('vega-lite')]),
  );
  // With `aria`, titles would be spliced into expressions.
  const config = {
    aria: false,
    axis: { labelFontSize: 12, labelLimit: 240 },
    title: { anchor: 'start', fontSize: 15 },
  };
  const text = args.title && forXml(args.title);
  const title = note && text ? { text, subtitle: note } : (note ?? text);
  const spec = { data: { values: points }, title, padding: 16, config, ...middlewareOf(points, args) } as TopLevelSpec;
  const view = new vega.View(vega.parse(compile(spec).spec), { renderer: 'none' });
  return view.toSVG().finally(() => view.finalize());
}

async function pngOf(svg: string): Promise<Uint8Array> {
  const { renderAsync } = await importOptional('@resvg/resvg-js', 'A chart as PNG', () => import('@resvg/resvg-js'));
  // resvg takes `sans-serif` to mean Arial alone, and would fall back to any font at all.
  const named = svg.replaceAll(
    'font-family="sans-serif"',
    'font-family="Arial, Liberation Sans, DejaVu Sans, Noto Sans"',
  );
  return (await renderAsync(named, { fitTo: { mode: 'zoom', value: 2 }, logLevel: 'off' })).asPng();
}

export const chartTool = () =>
  defineTool({
    name: 'make_chart',
    description: 'Draws a bar, line, scatter or pie chart from a table, and keeps it as SVG and PNG files.',
    inputSchema,
    effect: 'read',
    examples: [
      {
        type: 'bar',
        columns: ['Region', 'Sales'],
        rows: [
          ['North', 120],
          ['South', 95],
        ],
        x: 'Region',
        y: ['Sales'],
      },
    ],
    async execute(args, { artifacts }) {
      const { name = 'chart', formats = ['svg', 'png'] } = args;
      const table = await readTable(args, MOST_CELLS, artifacts, [args.x, ...args.y]);
      const svg = await svgOf(pointsOf(table, args), args, table.note);
      const files = [];
      for (const format of new Set(formats)) {
        files.push(await artifacts.put({ name: `${name}.${format}`, data: format === 'svg' ? svg : await pngOf(svg) }));
      }
      return { ...cutOf(table), files };
    },
  });
