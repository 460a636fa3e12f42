import { Link } from 'wouter';
import type { RaisedAlert } from '../../src/plugins/telemetry/alerts.ts';
import { at, client, useApi } from '../api.ts';
import { Badge, Card, type Column, Figures, Loaded, Table } from '../parts/basics.tsx';
import { count, duration, money, percent, t, time } from '../words.ts';

type Overview = Awaited<ReturnType<typeof client.telemetry.overview>>;
type Process = NonNullable<Overview['process']>;
type ToolLatency = Process['toolLatency']['tools'][number];
type Hour = Overview['runs']['byHour'][number];

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

function Hours({ hours }: { hours: Hour[] }) {
  const most = Math.max(1, ...hours.map((hour) => hour.total));
  return (
    <>
      <div className="bars">
        {hours.map(({ at: from, total, failed }) => (
          <div
            key={from}
            className={total ? undefined : 'idle'}
            title={`${time(from)}: ${total} / ${failed}`}
            style={{ height: percent(total / most) }}
          >
            <div style={{ height: percent(failed / (total || 1)) }} />
          </div>
        ))}
      </div>
      <small className="row quiet">
        <span className="grow">{t('24 hours ago', '24 小时前')}</span>
        {t('now', '现在')}
      </small>
    </>
  );
}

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

function ProcessCards({ models, toolLatency, alerts }: Process & { alerts: RaisedAlert[] }) {
  return (
    <>
      <div className="columns">
        <Card title={t('Models', '模型')}>
          <Table
            rows={models}
            empty={t('No model has been asked yet.', '尚无模型调用。')}
            columns={[
              [t('Model', '模型'), (model) => model.name],
              [t('Health', '状态'), (model) => <Badge word={model.health} />],
              [t('Success', '成功率'), (model) => percent(model.successRate), 'number'],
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
                ({ runId, message }) => (runId ? <Link href={at`/runs/${runId}`}>{message}</Link> : message),
                'wraps',
              ],
              [t('Time', '时间'), (alert) => time(alert.at)],
            ]}
          />
        </Card>
      </div>
      <Card title={t('Tool latency', '工具延迟')}>
        <HeatMap {...toolLatency} />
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
  const failures = useApi(client.runs.list, [{ status: 'failed', limit: 4 }], 10_000);
  return (
    <Loaded from={useApi(client.telemetry.overview, [], 10_000)}>
      {({ runs: { byHour }, openWaits, alerts = [], process }) => (
        <>
          <Figures
            of={[
              [t('Runs in 24 h', '24 小时运行数'), count(sum(byHour.map((hour) => hour.total)))],
              [t('Failed in 24 h', '24 小时失败数'), count(sum(byHour.map((hour) => hour.failed)))],
              [t('Open waits', '待办'), count(sum(Object.values({ ...openWaits, timer: 0 })))],
              ...(process ? processFigures(process) : []),
            ]}
          />
          <div className="columns">
            <Card title={t('Runs by hour', '每小时运行数')}>
              <Hours hours={byHour} />
            </Card>
            <Card title={t('Latest failures', '最近的失败')}>
              <Loaded from={failures}>
                {(runs) => (
                  <Table
                    rows={runs}
                    empty={t('No run has failed.', '没有失败的运行。')}
                    columns={[
                      [
                        t('Cause', '原因'),
                        (run) => <Link href={at`/runs/${run.id}`}>{run.error?.message}</Link>,
                        'wraps',
                      ],
                      [t('Time', '时间'), (run) => time(run.createdAt)],
                    ]}
                  />
                )}
              </Loaded>
            </Card>
          </div>
          {process && <ProcessCards {...process} alerts={alerts} />}
        </>
      )}
    </Loaded>
  );
}
