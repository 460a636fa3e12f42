// The report. Its table comes from the database; only the summary comes from the model.
import type { Change } from './database.ts';
import { addDays } from './values.ts';

type Sign = 'auto' | 'exceptZero';

const format = (amount: number, digits: number, signDisplay: Sign): string =>
  amount
    .toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay })
    .replace('-', '−');

export const money = (amount: number): string => format(amount, 2, 'auto');

const asMarkdownText = (text: string): string => text.replaceAll(/[\\`*_[\]<>|#]/g, '\\$&').replaceAll(/\s+/g, ' ');

export function reportOf(weekStart: string, changes: readonly Change[], summary: string): string {
  const weekFrom = (monday: string): string => `${monday} to ${addDays(monday, 6)}`;
  const rows = changes.map(({ measure, week, previousWeek, change }, index) => {
    const digits = index === 0 ? 0 : 2;
    const figures = [
      format(week, digits, 'auto'),
      format(previousWeek, digits, 'auto'),
      format(change, digits, 'exceptZero'),
    ];
    return `| ${asMarkdownText(measure)} | ${figures.join(' | ')} |`;
  });
  return `# Sales from ${weekFrom(weekStart)}

${asMarkdownText(summary)}

![Change in revenue by category](chart.svg)

| | ${weekFrom(weekStart)} | ${weekFrom(addDays(weekStart, -7))} | Change |
| --- | ---: | ---: | ---: |
${rows.join('\n')}

The figures are also in [a workbook](sales.xlsx).
`;
}
