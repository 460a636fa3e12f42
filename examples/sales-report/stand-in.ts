// A scripted stand-in for a model. It picks each call from the real results so far, and knows no figure of its own.
import { type ScriptedReply, scriptedModel } from 'longrein/testing';
import type { Change } from './database.ts';
import { money } from './report.ts';

type Result = { name: string; content: string; isError?: boolean };
type Files = { files: { id: string }[] };

const WANTED = 3;

function summarise([orders, revenue, ...categories]: [Change, Change, ...Change[]]): string {
  const fallen = categories.filter(({ change }) => change < 0).slice(0, WANTED);
  const list = new Intl.ListFormat('en-GB').format(
    fallen.map(({ measure, change }) => `${measure} (${money(change)})`),
  );
  const finding = [
    'No category fell.',
    `Only one category fell, not three: ${list}.`,
    `Only two categories fell, not three: ${list}.`,
    `The three categories that fell most were ${list}.`,
  ][fallen.length];
  const now = `Revenue was ${money(revenue.week)} from ${orders.week} orders`;
  return `${now}, against ${money(revenue.previousWeek)} from ${orders.previousWeek} the week before. ${finding}`;
}

export function nextReply(results: readonly Result[]): ScriptedReply {
  const failure = results.find((result) => result.isError);
  if (failure) return `I could not finish. ${failure.content}`;
  const resultOf = <T>(name: string): T | null =>
    JSON.parse(results.find((each) => each.name === name)?.content ?? 'null') as T;
  const call = (name: string, args = {}): ScriptedReply => ({ calls: [{ name, args }] });

  const weekStart = resultOf<{ rows: { lastFullWeekStart: string }[] }>('describe_sales')?.rows[0]?.lastFullWeekStart;
  if (!weekStart) return call('describe_sales');
  const changes = resultOf<{ rows: [Change, Change, ...Change[]] }>('compare_weeks')?.rows;
  if (!changes) return call('compare_weeks', { weekStart });

  const columns = ['Measure', 'Week', 'Week before', 'Change'];
  const rows = changes.map(({ measure, week, previousWeek, change }) => [measure, week, previousWeek, change]);
  const title = 'Change in revenue against the week before';
  const chart = resultOf<Files>('make_chart');
  if (!chart)
    return call('make_chart', { type: 'bar', title, columns, rows: rows.slice(2), x: 'Measure', y: ['Change'] });
  const workbook = resultOf<Files>('make_workbook');
  if (!workbook) return call('make_workbook', { name: 'sales', columns, rows });

  const summary = summarise(changes);
  const report = resultOf<{ path: string }>('write_report');
  const files = [...chart.files, ...workbook.files].map(({ id }) => id);
  if (!report) return call('write_report', { weekStart, summary, files });
  if (!resultOf('send_dingtalk')) return call('send_dingtalk', { text: summary, mention: ['owner'] });
  return `${summary}\n\nThe report is in ${report.path}`;
}

export const standIn = scriptedModel(({ messages }) =>
  nextReply(messages.filter((message) => message.role === 'tool')),
);
