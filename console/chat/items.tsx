import { Paperclip, Wrench } from 'lucide-react';
import { Link } from 'wouter';
import type { Artifact, ChatItem, Run, Wait } from '../../src/client/index.ts';
import { at, client } from '../api.ts';
import { Artifacts } from '../parts/artifacts.tsx';
import { Action, Badge, Figures, Problem } from '../parts/basics.tsx';
import { Prose } from '../parts/prose.tsx';
import { useCan } from '../shell/me.ts';
import { waitWords } from '../shell/wait-words.ts';
import { asText, t, time } from '../words.ts';

const CLOSED = {
  approve: t('Approved', '已批准'),
  deny: t('Denied', '已驳回'),
  retry: t('Tried again', '已重试'),
  resolve: t('Settled', '已处理'),
  withdraw: t('Withdrawn', '已撤回'),
  expire: t('Expired', '已过期'),
};

function Approval({ wait }: { wait: Wait & { kind: 'approval' } }) {
  const { id, tool, args, version, closed } = wait;
  const mayDecide = useCan()('waits:decide') || wait.confirm === 'user';
  const shown = <Figures of={Object.entries(args ?? {}).map(([name, value]) => [name, asText(value)])} />;
  const decision = (action: 'approve' | 'deny', label: string) => (
    <Action
      primary={action === 'approve'}
      about={tool}
      disabled={closed !== undefined}
      confirm={{ title: `${label}: ${tool}`, detail: shown, yes: t('Confirm', '确认') }}
      work={() => client.decide(id, { action, version })}
    >
      {label}
    </Action>
  );
  return (
    <article className="card" aria-label={t(`Approval of ${tool}`, `${tool} 的审批`)}>
      <strong>{tool}</strong>
      {shown}
      <div className="row">
        {mayDecide && decision('approve', t('Approve', '批准'))}
        {mayDecide && decision('deny', t('Deny', '拒绝'))}
        <span className="quiet" role="status">
          {closed ? `${CLOSED[closed.action]} · ${time(closed.at)}` : t('Waiting for a decision', '等待决定')}
        </span>
      </div>
    </article>
  );
}

const Sources = ({ of }: { of: Run['sources'] }) =>
  of.map(({ mark, title, file, page, url, quote }, index) => (
    <details key={index} className="plain">
      <summary className="quiet">
        {[mark && `[${mark}]`, title, file ?? url, page && t(`page ${page}`, `第 ${page} 页`)]
          .filter(Boolean)
          .join(' · ')}
      </summary>
      {quote && <blockquote>{quote}</blockquote>}
    </details>
  ));

export function Item({ item, files }: { item: ChatItem; files: Artifact[] }) {
  const can = useCan();
  switch (item.kind) {
    case 'message':
      return (
        <div className="said">
          {item.text}
          {item.attachments.map((id) => (
            <div key={id}>
              <Paperclip /> {files.find((file) => file.id === id)?.name ?? t('A file', '文件')}
            </div>
          ))}
        </div>
      );
    case 'reply':
      if (item.from === 'agent') return <Prose text={item.text} />;
      return (
        <p className={item.from === 'staff' ? 'card from-staff' : 'quiet'}>
          {item.by && <strong>{item.by}: </strong>}
          {item.from === 'system' ? waitWords(item.text) : item.text}
        </p>
      );
    case 'call':
      return (
        <p className="quiet">
          <Wrench /> {item.tool}
        </p>
      );
    case 'wait':
      if (item.wait?.kind === 'approval') return <Approval wait={item.wait} />;
      return (
        <p className="quiet">
          {waitWords(item.notice)}{' '}
          {item.wait?.closed
            ? `(${CLOSED[item.wait.closed.action]})`
            : !!item.wait?.actions.length && <Link href="/inbox">{t('Open the inbox', '打开待办')}</Link>}
        </p>
      );
    case 'ending':
      return (
        <div>
          <Sources of={item.run?.sources ?? []} />
          <Artifacts of={item.run?.artifacts ?? []} />
          <Problem error={item.status === 'cancelled' ? undefined : item.run?.error} />
          <small>
            <Badge word={item.status} />{' '}
            {can('runs:read') && <Link href={at`/runs/${item.runId}`}>{t('See the steps', '查看步骤')}</Link>}
          </small>
        </div>
      );
    case 'held':
      return <p className="empty">{t('A person is taking over.', '已转人工接待。')}</p>;
    case 'released':
      return <p className="empty">{t('The agent is back.', '已交还智能体。')}</p>;
  }
}
