import { Link } from 'wouter';
import type { RaisedAlert } from '../../src/plugins/telemetry/alerts.ts';
import { at, client, useApi } from '../api.ts';
import { Bars } from '../parts/bars.tsx';
import { Badge, Card, type Column, Figures, Loaded, Table } from '../parts/basics.tsx';
import { Whose } from '../parts/whose.tsx';
import { useCan } from '../shell/me.ts';
import { forPeople } from '../shell/messages.ts';
import { addTerms, count, duration, locale, money, percent, t, time, zone } from '../words.ts';

addTerms({ failing: t('failing', '频繁失败'), unused: t('not asked yet', '尚未调用') });

type Overview = Awaited<ReturnType<typeof client.telemetry.overview>>;
type Process = NonNullable<Overview['process']>;
type ToolLatency = Process['toolLatency']['tools'][number];
type Hour = Overview['runs']['byHour'][number];

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

const HOUR = new Intl.DateTimeFormat(locale, { hour: '2-digit', minute: '2-digit' });

const Hours = ({ hours }: { hours: Hour[] }) => (
  <Bars
    title={t(`Runs by hour, in ${zone}`, `每小时运行数（${zone}）`)}
    bars={hours.map(({ at: from, total, failed }) => ({
      label: HOUR.format(new Date(from)),
      values: [failed, total - failed],
    }))}
    series={[
      [t('Failed', '失败'), 'var(--bad)'],
      [t('All others', '其他'), 'var(--accent)'],
    ]}
  />
);

function HeatMap({ boundsMs, tools }: Process['toolLatency']) {
  const labels = [...boundsMs.map((ms) => `≤ ${duration(ms)}`), t('more', '更长')];
  const slowest = Math.max(5, ...tools.map((tool) => tool.counts.findLastIndex(Boolean)));
  const cells = labels.slice(0, slowest + 1).map((label, index): Column<ToolLatency> => [
    label,
    ({ counts, calls }) => {
      const share = (counts[index] ?? 0) / calls;
      return (
        <div style={{ background: `color-mix(in srgb, var(--accent) ${percent(0.05 + share / 2)}, transparent)` }}>
          {counts[index] || ''}
        </div>
      );
    },
    'heat',
  ]);
  return (
    <Table
      rows={tools}
      empty={t('No tool has been called yet.', '尚无工具调用。')}
      columns={[
        [t('Tool', '工具'), (tool) => tool.name],
        ...cells,
        [t('Failed', '失败'), (tool) => tool.failures, 'number'],
      ]}
    />
  );
}

function ProcessCards({ process, alerts }: { process: Process; alerts: RaisedAlert[] }) {
  const { models, toolLatency, since } = process;
  return (
    <>
      <h2>{t('This server process', '当前服务进程')}</h2>
      <p className="quiet">
        {t(
          `For all tenants, with evals and forks, since ${time(since)}. Alerts are from all processes.`,
          `统计自 ${time(since)} 起的所有租户，含评测和分叉。告警来自所有进程。`,
        )}
      </p>
      <Figures of={processFigures(process)} />
      <div className="columns">
        <Card title={t('Models', '模型')}>
          <Table
            rows={models}
            className="stacks"
            empty={t('No model has been asked yet.', '尚无模型调用。')}
            columns={[
              [t('Model', '模型'), (model) => model.name],
              [t('Health', '状态'), (model) => <Badge word={model.health} />],
              [t('Requests', '请求数'), (model) => count(model.tries), 'number'],
              [
                t('Success', '成功率'),
                ({ successRate }) => (successRate === undefined ? '–' : percent(successRate)),
                'number',
              ],
              [
                t('Latency', '延迟'),
                (model) => (model.latencyMs === undefined ? '–' : duration(model.latencyMs)),
                'number',
              ],
              [t('Cost', '费用'), (model) => money(model.cost), 'number'],
            ]}
          />
        </Card>
        <Card title={t('Alerts', '告警')}>
          <Table
            rows={alerts}
            className="short"
            empty={t('No alerts in the last week.', '最近一周没有告警。')}
            columns={[
              [
                t('Alert', '告警'),
                ({ runId, message }) => {
                  const { cause } = forPeople({ message });
                  return runId ? <Link href={at`/runs/${runId}`}>{cause}</Link> : cause;
                },
                'wraps',
              ],
              [t('Time', '时间'), (alert) => time(alert.at)],
            ]}
          />
        </Card>
      </div>
      <Card title={t('Tool latency', '工具延迟')}>
        <HeatMap {...toolLatency} />
        <small className="quiet">
          {t(
            "Calls by how long they took. The stronger the colour, the larger the share of the tool's calls.",
            '按耗时统计的调用次数。颜色越深，占该工具调用的比例越大。',
          )}
        </small>
      </Card>
    </>
  );
}

function processFigures({ cost, memory: { heapUsedBytes, recalls } }: Process): [string, string][] {
  const asked = recalls.hits + recalls.misses;
  return [
    [t('Cost since start', '启动以来的费用'), money(cost)],
    [t('Heap in use', '堆内存'), `${count(Math.round(heapUsedBytes / 2 ** 20))} MB`],
    [t('Recalls that hit', '记忆命中率'), asked > 0 ? percent(recalls.hits / asked) : '–'],
  ];
}

export function OverviewPage() {
  const failures = useApi(client.runs.list, [{ status: 'failed', limit: 4 }]);
  const since = new Date().toISOString().slice(0, 10);
  const today = useApi(client.usage, useCan()('usage:read') ? [{ since }] : null, 10_000).data;
  return (
    <Loaded from={useApi(client.telemetry.overview, [], 10_000)}>
      {({ runs: { byHour }, openWaits, alerts = [], process }) => (
        <>
          <Whose />
          <Figures
            of={[
              [t('Runs in 24 h', '24 小时运行数'), count(sum(byHour.map((hour) => hour.total)))],
              [t('Failed in 24 h', '24 小时失败数'), count(sum(byHour.map((hour) => hour.failed)))],
              [t('Open waits', '待办'), count(sum(Object.values({ ...openWaits, timer: 0 })))],
              ...(today
                ? [[t('Cost today, in UTC', '今日费用（UTC）'), money(today[0]?.cost ?? 0)] satisfies [string, string]]
                : []),
            ]}
          />
          <div className="columns">
            <Hours hours={byHour} />
            <Card title={t('Latest failures', '最近的失败')}>
              <Loaded from={failures}>
                {(runs) => (
                  <Table
                    rows={runs}
                    empty={t('No run has failed.', '没有失败的运行。')}
                    columns={[
                      [
                        t('Cause', '原因'),
                        (run) => <Link href={at`/runs/${run.id}`}>{run.error && forPeople(run.error).cause}</Link>,
                        'wraps',
                      ],
                      [t('Time', '时间'), (run) => time(run.createdAt)],
                    ]}
                  />
                )}
              </Loaded>
            </Card>
          </div>
          {process && <ProcessCards process={process} alerts={alerts} />}
        </>
      )}
    </Loaded>
  );
}
