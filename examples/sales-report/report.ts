// The report and its chart. Figures come from the data; only the summary comes from the model.
import type { CategoryChange, Comparison } from './sales.ts';

export const money = (amount: number, signDisplay: 'auto' | 'exceptZero' = 'auto'): string =>
  amount.toLocaleString('en-US', { minimumFractionDigits: 2, maximumFractionDigits: 2, signDisplay }).replace('-', '−');

const signed = (amount: number): string => money(amount, 'exceptZero');
const asXmlText = (text: string): string => text.replaceAll(/[<>&"]/g, (char) => `&#${char.charCodeAt(0)};`);
const asMarkdownText = (text: string): string => text.replaceAll(/[\\`*_[\]<>|#]/g, '\\$&').replaceAll(/\s+/g, ' ');

export function chartOf(categories: readonly CategoryChange[]): string {
  const [rowHeight, top, zero, reach] = [30, 44, 450, 190];
  const largest = Math.max(...categories.map(({ change }) => Math.abs(change)), 0.01);
  const height = top + rowHeight * categories.length + 10;
  const rows = categories.map(({ category, change }, index) => {
    const [y, width, fell] = [top + index * rowHeight, Math.round((Math.abs(change) / largest) * reach), change < 0];
    return `<text x="16" y="${y + 15}">${asXmlText(category)}</text>
  <rect x="${fell ? zero - width : zero}" y="${y}" width="${width}" height="20" fill="${fell ? '#c0392b' : '#2e7d5b'}"/>
  <text x="${fell ? zero - width - 6 : zero + width + 6}" y="${y + 15}" text-anchor="${fell ? 'end' : 'start'}">${signed(change)}</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" width="740" height="${height}" font-family="sans-serif" font-size="13">
  <rect width="100%" height="100%" fill="white"/>
  <text x="16" y="26" font-size="15" font-weight="bold">Change in revenue against the week before</text>
  ${rows.join('\n  ')}
  <line x1="${zero}" x2="${zero}" y1="${top - 4}" y2="${height - 14}" stroke="#555"/>
</svg>
`;
}

export function reportOf({ week, previousWeek, categories }: Comparison, summary: string, chartFile: string): string {
  const row = (name: string, now: number, before: number): string =>
    `| ${asMarkdownText(name)} | ${money(now)} | ${money(before)} | ${signed(now - before)} |`;
  const moreOrders = (week.orders - previousWeek.orders).toLocaleString('en-US', { signDisplay: 'exceptZero' });
  return `# Sales from ${week.from} to ${week.to}

${asMarkdownText(summary)}

![Change in revenue by category](${chartFile})

| | ${week.from} to ${week.to} | ${previousWeek.from} to ${previousWeek.to} | Change |
| --- | ---: | ---: | ---: |
| Orders | ${week.orders} | ${previousWeek.orders} | ${moreOrders} |
${row('Revenue', week.revenue, previousWeek.revenue)}
${categories.map((each) => row(each.category, each.week, each.previousWeek)).join('\n')}
`;
}
