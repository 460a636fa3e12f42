import { Link } from 'wouter';
import type { RunEvent } from '../../src/app/api.ts';
import type { Run } from '../../src/kernel/runtime/run.ts';
import { at } from '../api.ts';
import { Card, Problem, Text } from '../parts/basics.tsx';
import { useCan } from '../shell/me.ts';
import { waitWords } from '../shell/wait-words.ts';
import { asText, count, jsonOrText, t, term, time } from '../words.ts';
import { ForkFromHere } from './fork.tsx';
import { Request, withCalls } from './request.tsx';
import { DECIDED, type Span } from './spans.ts';

const Arguments = ({ of, tool }: { of: unknown; tool: string }) =>
  tool === 'run_program' && of instanceof Object && 'code' in of && typeof of.code === 'string' ? (
    <Text label={t('Program', '程序')}>{of.code}</Text>
  ) : (
    <Text label={t('Arguments', '参数')}>{asText(of)}</Text>
  );

function EventView({ event }: { event: RunEvent }) {
  switch (event.type) {
    case 'model.answered': {
      const [sent, got] = [event.usage.inputTokens, event.usage.outputTokens].map(count);
      return (
        <Text label={t(`Answer · ${sent} tokens in, ${got} out`, `回答 · 输入 ${sent}，输出 ${got} 个词元`)}>
          {withCalls(event.text, event.calls)}
        </Text>
      );
    }
    case 'model.failed':
      return <Problem error={event.error} />;
    case 'tool.started':
      return <Arguments of={event.input} tool={event.tool} />;
    case 'tool.finished':
      return <Text label={`${t('Result', '结果')} · ${term(event.result.outcome)}`}>{event.result.content}</Text>;
    case 'tool.failed':
    case 'tool.doubted':
      return <Problem error={{ message: event.cause }} />;
    case 'wait.opened':
      return <Text label={t('Asked', '请求')}>{waitWords(event.wait.message)}</Text>;
    case 'wait.closed': {
      const { action, by, note, args } = event.verdict;
      const decided = [term(DECIDED[action] ?? action), typeof by === 'object' ? by.id : by, time(event.atMs)].join(
        ' · ',
      );
      return <Text label={t('Decided', '决定')}>{[decided, note, asText(args)].filter(Boolean).join('\n')}</Text>;
    }
    case 'child.started':
      return <Link href={at`/runs/${event.child.runId}`}>{t('Open the child run', '查看子运行')}</Link>;
    default: {
      const { type, atMs, seq, ...rest } = event;
      return <Text label={type}>{asText(rest)}</Text>;
    }
  }
}

export function Step({ run, span }: { run: Run; span: Span }) {
  const { step, callKey } = span;
  const isStarted = span.events.some(({ type }) => type === 'tool.started');
  // An agent's call can be changed only where an answer followed it.
  const canFork = useCan()('evals:run') && step !== undefined && (!run.agent || !callKey || step < run.steps);
  return (
    <Card title={span.name}>
      {span.asked && !isStarted && <Arguments of={jsonOrText(span.asked)} tool={span.name} />}
      {span.events.map((event, index) => (
        <EventView key={index} event={event} />
      ))}
      {canFork && <ForkFromHere run={run} span={{ ...span, step }} />}
      {span.request && <Request runId={run.id} number={span.request} />}
    </Card>
  );
}
