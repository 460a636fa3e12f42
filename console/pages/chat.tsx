import { useEffect, useRef, useState } from 'react';
import { Link } from 'wouter';
import type { LiveEvent } from '../../src/kernel/runtime/run.ts';
import { at, client, toDataUrl, useAction, useApi } from '../api.ts';
import { Artifacts } from '../parts/artifacts.tsx';
import { Action, Badge, Choice, Empty, Loaded, Problem } from '../parts/basics.tsx';
import { Prose } from '../parts/prose.tsx';
import { WaitCard } from '../parts/wait.tsx';
import { asText, t } from '../words.ts';

type Turn = { input: string; text: string; tools: string[]; runId?: string };

function newSession(agent: string): string {
  const session = `console-${agent}-${Date.now().toString(36)}`;
  sessionStorage.setItem(`longrein.chat.${agent}`, session);
  return session;
}

async function toAttachment(file: File) {
  const data = (await toDataUrl(file)).split(';base64,')[1] ?? '';
  return { name: file.name, mediaType: file.type || 'application/octet-stream', data };
}

function advance(turn: Turn, event: LiveEvent): Turn {
  if (event.type === 'run.started') return { ...turn, runId: event.runId };
  if (event.type === 'text.delta') return { ...turn, text: turn.text + event.text };
  if (event.type === 'text.reset') return { ...turn, text: '' };
  return event.type === 'tool.started' ? { ...turn, tools: [...turn.tools, event.tool] } : turn;
}

function Conversation({ agent, session }: { agent: string; session: string }) {
  const runs = useApi(client.runs.list, [{ session, limit: 100 }], 3000);
  const [live, setLive] = useState<Turn>();
  const sending = useAction();
  const composer = useRef<HTMLFormElement>(null);
  useEffect(() => {
    composer.current?.scrollIntoView({ block: 'nearest' });
  }, [live, runs.data]);

  async function say(form: HTMLFormElement): Promise<void> {
    const values = new FormData(form);
    const input = values.get('input') as string;
    const attachments = await Promise.all(
      (values.getAll('files') as File[]).filter((file) => file.name).map(toAttachment),
    );
    let turn: Turn = { input, text: '', tools: [] };
    try {
      for await (const event of client.stream({ agent, session, input, attachments, selfApproval: true })) {
        // What was typed is kept until the server has it.
        if (turn.runId === undefined) form.reset();
        setLive((turn = advance({ runId: '', ...turn }, event)));
      }
    } finally {
      await runs.mutate();
      setLive(undefined);
    }
  }

  return (
    <>
      <div className="conversation" role="log">
        <Problem error={runs.error} />
        {runs.data?.length === 0 && !live && <Empty>{t(`Say something to ${agent}.`, `向 ${agent} 发送消息。`)}</Empty>}
        {runs.data
          ?.filter((run) => run.id !== live?.runId)
          .toReversed()
          .map((run) => (
            <div key={run.id}>
              <p className="said">{asText(run.input)}</p>
              <Prose text={run.text} />
              <Artifacts of={run.artifacts} />
              <Problem error={run.error} />
              {run.waits.map((wait) => (
                <WaitCard key={wait.id} wait={wait} onDecided={() => runs.mutate()} />
              ))}
              <small>
                <Badge word={run.status} /> <Link href={at`/runs/${run.id}`}>{t('See the steps', '查看步骤')}</Link>
              </small>
            </div>
          ))}
        {live && (
          <div>
            <p className="said">{live.input}</p>
            <p>
              {live.tools.map((tool, index) => (
                <code key={index}>{tool}</code>
              ))}
            </p>
            <Prose text={live.text || '…'} />
            {live.runId && <Action work={() => client.cancel(live.runId!)}>{t('Stop', '停止')}</Action>}
          </div>
        )}
      </div>
      <Problem error={sending.error} />
      <form
        ref={composer}
        className="card row"
        onSubmit={(event) => {
          event.preventDefault();
          if (!sending.isBusy) sending.run(() => say(composer.current!));
        }}
      >
        <textarea
          name="input"
          required
          className="message"
          aria-label={t('Message', '消息')}
          placeholder={t('Enter sends; Shift+Enter starts a line', 'Enter 发送，Shift+Enter 换行')}
          onKeyDown={(event) => {
            if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
            event.preventDefault();
            composer.current?.requestSubmit();
          }}
        />
        <input type="file" name="files" multiple className="grow" aria-label={t('Attachments', '附件')} />
        <button className="primary" disabled={sending.isBusy}>
          {t('Send', '发送')}
        </button>
      </form>
    </>
  );
}

function Chats({ agents }: { agents: string[] }) {
  const open = (agent: string) => ({
    agent,
    session: sessionStorage.getItem(`longrein.chat.${agent}`) ?? newSession(agent),
  });
  const [chat, setChat] = useState(() => open(agents[0]!));
  return (
    <div className="narrow">
      <div className="row">
        <Choice label={t('Agent', '智能体')} options={agents} onChange={(event) => setChat(open(event.target.value))} />
        <button onClick={() => setChat({ ...chat, session: newSession(chat.agent) })}>
          {t('New conversation', '新对话')}
        </button>
      </div>
      <Conversation key={chat.session} {...chat} />
    </div>
  );
}

export const ChatPage = () => (
  <Loaded from={useApi(client.agents.list, [])}>
    {(agents) =>
      agents.length > 0 ? (
        <Chats agents={agents.map(({ name }) => name)} />
      ) : (
        <Empty>{t('The config has no agent.', '配置中没有智能体。')}</Empty>
      )
    }
  </Loaded>
);
