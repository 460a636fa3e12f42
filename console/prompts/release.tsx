// Which versions are in use, how they came to be, and the buttons that change that.
import type { PromptInfo } from '../../src/plugins/prompts/api.ts';
import { client } from '../api.ts';
import { Action, Card, Loaded, Table } from '../parts/basics.tsx';
import { More, usePages } from '../parts/pages.tsx';
import { percent, t, time } from '../words.ts';

export type Props = { prompt: PromptInfo; refresh: () => Promise<unknown> };

const PAGE = 20;

export const WRITE = 'prompts:write';
export const seenOf = ({ stable, canary }: PromptInfo) => ({ stable, canary: canary?.version });

const ACTIONS = {
  file: t('File changed', '文件变更'),
  publish: t('Published', '发布'),
  promote: t('Promoted', '全量发布'),
  rollback: t('Rolled back', '回滚'),
};

const toEveryone = (version: number) =>
  t(`Give version ${version} to every session?`, `将版本 ${version} 发布到所有会话？`);
const isLive = (version: number) =>
  t(`Every session now gets version ${version}.`, `所有会话现在使用版本 ${version}。`);

export function Release({ prompt, refresh }: Props) {
  const { name, stable, canary } = prompt;
  const [seen, version] = [seenOf(prompt), canary?.version ?? stable];
  return (
    <Card title={t(`Version ${stable} is stable`, `稳定版本：${stable}`)}>
      <div className="row">
        <Action
          needs={WRITE}
          about={name}
          disabled={!canary}
          confirm={{ title: toEveryone(version), yes: t('Promote', '发布') }}
          work={() => client.prompts.promote(name, { seen }).finally(refresh)}
          done={isLive(version)}
        >
          {t('Promote the canary', '全量发布')}
        </Action>
        <Action
          needs={WRITE}
          about={name}
          disabled={!canary}
          work={() => client.prompts.rollback(name, { seen }).finally(refresh)}
          done={t(`Version ${version} is withdrawn.`, `版本 ${version} 已撤回。`)}
        >
          {t('Withdraw the canary', '撤回灰度')}
        </Action>
        <span className="quiet">
          {canary
            ? t(
                `Version ${version} goes to ${percent(canary.share)} of sessions.`,
                `版本 ${version} 正灰度到 ${percent(canary.share)} 的会话。`,
              )
            : t('There is no canary.', '没有灰度版本。')}
        </span>
      </div>
    </Card>
  );
}

/** It stands beside the changes against that version, and not in the history, whose rows move with each change. */
export function Restore({ prompt, refresh, to }: Props & { to: number }) {
  const { name } = prompt;
  return (
    <Action
      needs={WRITE}
      about={name}
      disabled={to === prompt.stable}
      confirm={{
        title: toEveryone(to),
        detail: prompt.canary && <p>{t('This also ends the canary.', '灰度也将随之结束。')}</p>,
        yes: t('Restore', '恢复'),
      }}
      work={() => client.prompts.rollback(name, { to, seen: seenOf(prompt) }).finally(refresh)}
      done={isLive(to)}
    >
      {t(`Restore version ${to}`, `恢复版本 ${to}`)}
    </Action>
  );
}

export function History({ prompt }: { prompt: PromptInfo }) {
  const history = usePages(['prompt history', prompt], async (before?: number) => {
    const changes = await client.prompts.history(prompt.name, { before, limit: PAGE });
    const first = changes[0]?.number ?? 1;
    return { rows: changes.toReversed(), next: first > 1 ? first : undefined };
  });
  return (
    <Card title={t('History', '历史')}>
      <Loaded from={history}>
        {(changes) => (
          <Table
            rows={changes}
            className="stacks"
            empty={t('This prompt follows the shared one.', '此提示词沿用共享版本。')}
            columns={[
              [t('Time', '时间'), ({ at }) => time(at)],
              [t('Change', '变更'), ({ action }) => ACTIONS[action]],
              [t('By', '操作人'), ({ by }) => by ?? t('The server', '服务器')],
              [t('Stable', '稳定版本'), ({ stable }) => stable],
              [
                t('Canary', '灰度版本'),
                ({ canary }) => (canary ? `${canary.version} (${percent(canary.share)})` : '–'),
              ],
            ]}
          />
        )}
      </Loaded>
      <More of={history} />
    </Card>
  );
}
