// A scripted stand-in for a model. It picks each call from the real results so far, and knows no figure of its own.
import { scriptedModel } from 'longrein/testing';
import { money } from './report.ts';
import type { Comparison, Period } from './sales.ts';

const WANTED = 3;

function summarise({ week, previousWeek, categories }: Comparison): string {
  const fallen = categories.filter(({ change }) => change < 0).slice(0, WANTED);
  const list = new Intl.ListFormat('en-GB').format(
    fallen.map(({ category, change }) => `${category} (${money(change)})`),
  );
  const finding = [
    'No category fell.',
    `Only one category fell, not three: ${list}.`,
    `Only two categories fell, not three: ${list}.`,
    `The three categories that fell most were ${list}.`,
  ][fallen.length];
  const revenue = `Revenue was ${money(week.revenue)} from ${week.orders} orders`;
  return `${revenue}, against ${money(previousWeek.revenue)} from ${previousWeek.orders} the week before. ${finding}`;
}

export const standIn = scriptedModel(({ messages }) => {
  const results = messages.filter((message) => message.role === 'tool');
  const failure = results.find((result) => result.isError);
  if (failure) return `I could not write the report. ${failure.content}`;
  const resultOf = <T>(name: string): T | undefined =>
    JSON.parse(results.find((each) => each.name === name)?.content ?? 'null') as T;

  const weekStart = resultOf<{ lastFullWeek: Period }>('describe_sales')?.lastFullWeek.from;
  if (!weekStart) return { calls: [{ name: 'describe_sales' }] };
  const comparison = resultOf<Comparison>('compare_weeks');
  if (!comparison) return { calls: [{ name: 'compare_weeks', args: { weekStart } }] };
  const summary = summarise(comparison);
  const report = resultOf<{ path: string }>('write_report');
  return report
    ? `${summary}\n\nThe report is in ${report.path}`
    : { calls: [{ name: 'write_report', args: { weekStart, summary } }] };
});
