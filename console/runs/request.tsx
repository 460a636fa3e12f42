import { useState } from 'react';
import type { ToolCall } from '../../src/base/messages/message.ts';
import type { SentMessage } from '../../src/plugins/evals/request.ts';
import { client, save, useApi } from '../api.ts';
import { Loaded, Text } from '../parts/basics.tsx';
import { asText, count, t, term } from '../words.ts';

const LATEST_MESSAGES = 20;

const INEXACT = {
  definitions: t(
    "The config has changed since. Tools' definitions and the settings are today's.",
    '配置此后已更改，工具定义和模型设置显示的是当前版本。',
  ),
  hook: t(
    'A hook changed this request by more than is kept. This is what the hook was given.',
    '钩子对此请求的改动过大，未被保存。这里显示的是钩子收到的内容。',
  ),
};

export const withCalls = (text: string, calls: ToolCall[] = []): string =>
  [text, ...calls.map((call) => `${call.name}(${call.arguments})`)].filter(Boolean).join('\n');

const textOf = ({ content, calls, files = [] }: SentMessage): string =>
  [
    withCalls(content, calls),
    ...files.map((file) => `[${file.name ?? ''} ${file.mediaType}, ${count(file.bytes)} B]`),
  ].join('\n');

export function Request({ runId, number }: { runId: string; number: number }) {
  const [shown, setShown] = useState(LATEST_MESSAGES);
  return (
    <Loaded from={useApi(client.runs.request, [runId, number])}>
      {({ inexact, ...request }) => {
        const { instructions, tools, messages, settings, outputSchema } = request;
        return (
          <>
            <header className="row section">
              <h2 className="grow">{t('What the model was sent', '发送给模型的内容')}</h2>
              <button onClick={() => save(asText(request), `${runId}-${number}.json`)}>
                {t('Save as JSON', '保存为 JSON')}
              </button>
            </header>
            {inexact.map((reason) => (
              <p key={reason} className="good waiting">
                {INEXACT[reason]}
              </p>
            ))}
            <Text label={t('Instructions', '指令')}>{instructions}</Text>
            {tools.length > 0 && (
              <details className="plain">
                <summary>
                  {t('Tools', '工具')}: {tools.map((tool) => tool.name).join(', ')}
                </summary>
                <pre>{asText(tools)}</pre>
              </details>
            )}
            {Object.keys(settings).length > 0 && <Text label={t('Settings', '设置')}>{asText(settings)}</Text>}
            {outputSchema && <Text label={t('Output schema', '输出结构')}>{asText(outputSchema)}</Text>}
            {messages.length > shown && (
              <button onClick={() => setShown(Infinity)}>{t('Show earlier messages', '显示更早的消息')}</button>
            )}
            {messages.slice(-shown).map((message, index) => (
              <Text
                key={index}
                label={message.role === 'tool' ? `${term('tool')} · ${message.name}` : term(message.role)}
              >
                {textOf(message)}
              </Text>
            ))}
          </>
        );
      }}
    </Loaded>
  );
}
