import { useState } from 'react';
import { Link } from 'wouter';
import type { Message, ToolCall } from '../../src/messages/message.ts';
import type { RunEvent } from '../../src/runtime/records.ts';
import { at, useApi } from '../api.ts';
import { Card, Loaded, Problem } from '../parts/basics.tsx';
import { asText, count, t } from '../words.ts';
import type { Span } from './spans.ts';

const LATEST_MESSAGES = 20;

const Text = ({ label, children }: { label: string; children: string }) => (
  <>
    <h3>{label}</h3>
    <pre>{children}</pre>
  </>
);

const withCalls = (text: string, calls: ToolCall[] = []): string =>
  [text, ...calls.map((call) => `${call.name}(${call.arguments})`)].filter(Boolean).join('\n');

function Request({ runId, number }: { runId: string; number: number }) {
  const request = useApi<{ instructions: string; tools: string[]; messages: Message[] }>(
    at`v1/runs/${runId}/requests/${number}`,
  );
  const [shown, setShown] = useState(LATEST_MESSAGES);
  return (
    <Loaded from={request}>
      {({ instructions, tools, messages }) => (
        <>
          <h2>{t('What the model was sent', '发送给模型的内容')}</h2>
          <Text label={t('Instructions', '指令')}>{instructions}</Text>
          {tools.length > 0 && <Text label={t('Tools', '工具')}>{tools.join(', ')}</Text>}
          {messages.length > shown && (
            <button onClick={() => setShown(Infinity)}>{t('Show earlier messages', '显示更早的消息')}</button>
          )}
          {messages.slice(-shown).map((message, index) => (
            <Text key={index} label={message.role === 'tool' ? `tool · ${message.name}` : message.role}>
              {withCalls(message.content, message.role === 'assistant' ? message.calls : [])}
            </Text>
          ))}
        </>
      )}
    </Loaded>
  );
}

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
      return <Text label={t('Arguments', '参数')}>{asText(event.input)}</Text>;
    case 'tool.finished':
      return <Text label={`${t('Result', '结果')} · ${event.result.outcome}`}>{event.result.content}</Text>;
    case 'tool.failed':
    case 'tool.doubted':
      return <Problem error={{ message: event.cause }} />;
    case 'wait.opened':
      return <Text label={t('Asked', '请求')}>{event.wait.message}</Text>;
    case 'wait.closed':
      return <Text label={t('Decided', '决定')}>{asText(event.verdict)}</Text>;
    case 'child.started':
      return <Link href={at`/runs/${event.child.runId}`}>{t('Open the child run', '查看子运行')}</Link>;
    default: {
      const { type, atMs, seq, ...rest } = event;
      return <Text label={type}>{asText(rest)}</Text>;
    }
  }
}

export const Step = ({ runId, span }: { runId: string; span: Span }) => (
  <Card title={span.name}>
    {span.events.map((event, index) => (
      <EventView key={index} event={event} />
    ))}
    {span.request && <Request runId={runId} number={span.request} />}
  </Card>
);
