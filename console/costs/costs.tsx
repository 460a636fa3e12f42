import { useState } from 'react';
import { client, useApi } from '../api.ts';
import { Bars } from '../parts/bars.tsx';
import { Choice, Figures, Loaded, Table } from '../parts/basics.tsx';
import { DateRange } from '../parts/date-range.tsx';
import { More } from '../parts/pages.tsx';
import { Whose } from '../parts/whose.tsx';
import { useFilters } from '../shell/address.ts';
import { addTerms, count, locale, money, percent, t, term } from '../words.ts';

type Total = Awaited<ReturnType<typeof client.usage>>[number];

addTerms({ agent: t('agent', '智能体'), model: t('model', '模型'), day: t('day', '日'), month: t('month', '月') });

const KEYS = ['agent', 'model', 'user', 'day', 'month'] as const;
const [DAY_MS, USUAL_DAYS, MOST_BARS, PAGE] = [86_400_000, 30, 366, 50];
const DAY = new Intl.DateTimeFormat(locale, { day: 'numeric', month: 'short', timeZone: 'UTC' });

const dateOf = (ms: number): string => new Date(ms).toISOString().slice(0, 10);

/** A day with no runs gets an empty bar, so that the axis is one of time. */
function barsOf(days: Total[], fromMs: number, lastMs: number) {
  const costs = new Map(days.map(({ day, cost }) => [day, cost]));
  const length = Math.min((lastMs - fromMs) / DAY_MS + 1, MOST_BARS);
  return Array.from({ length }, (_, index) => lastMs - (length - 1 - index) * DAY_MS).map((ms) => ({
    label: DAY.format(ms),
    values: [costs.get(dateOf(ms)) ?? 0],
  }));
}

function Breakdown({ by, period, whole }: { by: (typeof KEYS)[number]; period: object; whole: number }) {
  const [shown, setShown] = useState(PAGE);
  const isByTime = by === 'day' || by === 'month';
  return (
    <Loaded from={useApi(client.usage, [{ ...period, by }])}>
      {(rows) => (
        <>
          <Table
            rows={rows
              .toSorted((a, b) => (isByTime ? b[by]!.localeCompare(a[by]!) : b.cost - a.cost || b.runs - a.runs))
              .slice(0, shown)}
            empty={t('No run ended on these days.', '这些日期没有已结束的运行。')}
            columns={[
              [term(by).replace(/^./, (first) => first.toUpperCase()), (row) => row[by] || <i>{t('none', '无')}</i>],
              [t('Cost', '费用'), (row) => money(row.cost), 'number'],
              [t('Share', '占比'), (row) => (whole > 0 ? percent(row.cost / whole) : '–'), 'number'],
              [t('Runs', '运行数'), (row) => count(row.runs), 'number'],
              [t('Tokens in', '输入词元'), (row) => count(row.inputTokens), 'number'],
              [t('Of them cached', '其中缓存'), (row) => count(row.cachedTokens), 'number'],
              [t('Tokens out', '输出词元'), (row) => count(row.outputTokens), 'number'],
            ]}
          />
          <More of={{ hasMore: rows.length > shown, isLoadingMore: false, more: () => setShown(shown + PAGE) }} />
        </>
      )}
    </Loaded>
  );
}

export function CostsPage() {
  const [filters, setFilters] = useFilters({ by: 'agent', from: '', to: '' });
  const by = KEYS.find((key) => key === filters.by) ?? 'agent';
  const lastMs = Date.parse(filters.to) || Date.parse(dateOf(Date.now()));
  const fromMs = Date.parse(filters.from) || lastMs - (USUAL_DAYS - 1) * DAY_MS;
  const period = { since: dateOf(fromMs), until: dateOf(lastMs + DAY_MS) };
  const days = useApi(client.usage, [{ ...period, by: 'day' }]);
  const sum = (of: (row: Total) => number): number => (days.data ?? []).reduce((total, row) => total + of(row), 0);
  const [cost, runs] = [sum((row) => row.cost), sum((row) => row.runs)];
  return (
    <>
      <div className="row">
        <Choice
          label={t('By', '分组')}
          options={KEYS}
          value={by}
          onChange={(event) => setFilters({ by: event.target.value })}
        />
        <DateRange
          value={{ from: period.since, to: dateOf(lastMs) }}
          onChange={setFilters}
          none={t('The last 30 days', '最近 30 天')}
          zone="UTC"
        />
      </div>
      <Whose>
        {t('Days are in UTC, and only models with a price have a cost.', '日期按 UTC 计，仅已定价的模型计入费用。')}
      </Whose>
      <Loaded from={days}>
        {(rows) => (
          <>
            <Figures
              of={[
                [t('Cost', '费用'), money(cost)],
                [t('Runs', '运行数'), count(runs)],
                [t('Cost of a run', '平均每次费用'), money(runs > 0 ? cost / runs : undefined)],
                [t('Tokens', '词元'), count(sum((row) => row.inputTokens + row.outputTokens))],
              ]}
            />
            <Bars
              title={t('Cost by day', '每日费用')}
              bars={barsOf(rows, fromMs, lastMs)}
              series={[[t('Cost in USD', '费用（美元）'), 'var(--accent)']]}
              format={(usd) => `$${usd.toLocaleString(locale, { maximumSignificantDigits: 4 })}`}
            />
            <Breakdown key={by} by={by} period={period} whole={cost} />
          </>
        )}
      </Loaded>
    </>
  );
}
