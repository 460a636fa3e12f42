import { GripVertical } from 'lucide-react';
import type { Declaration } from '../../src/app/console/declarations.ts';
import { ApiError, client, save, useApi } from '../api.ts';
import { Action, Card, Empty, Filter, Loaded, Problem } from '../parts/basics.tsx';
import { useAct } from '../shell/actions.tsx';
import { useFilters } from '../shell/address.ts';
import { useDraft } from '../shell/drafts.ts';
import { useCan } from '../shell/me.ts';
import { t } from '../words.ts';
import { AddTools } from './add.tsx';
import { type Draft, Review } from './review.tsx';
import { TryTool } from './try.tsx';
import './tools.css';

const DRAGGED = 'application/x-longrein-declaration';

function Callable({ tools }: { tools: Awaited<ReturnType<typeof client.tools.list>> }) {
  const [{ search }, setFilters] = useFilters({ search: '' });
  const found = tools.filter((tool) => `${tool.name} ${tool.description}`.toLowerCase().includes(search.toLowerCase()));
  return (
    <Card title={t('Tools that you may call', '你可调用的工具')}>
      <div className="row">
        <Filter label={t('Search', '搜索')} value={search} onChange={(words) => setFilters({ search: words })} />
      </div>
      {found.length === 0 && <Empty>{t('No tools.', '没有工具。')}</Empty>}
      {found.map((tool) => (
        <TryTool key={tool.name} tool={tool} call={(args) => client.tools.call(tool.name, args)} />
      ))}
    </Card>
  );
}

export function ToolsPage() {
  const tools = useApi(client.tools.list, []);
  const agents = useApi(client.agents.list, []);
  const added = useApi(client.declarations.list, useCan()('tools:write') ? [] : null);
  const [draft, setDraft] = useDraft<Draft | null>('tool/declaration', null);
  const { act, isBusy } = useAct();
  const declarations = added.data?.declarations ?? [];
  const named = (name: string) => declarations.find((each) => each.name === name);
  const refresh = () => Promise.all([tools.mutate(), agents.mutate(), added.mutate()]);
  const begin = (name: string, text: string) => setDraft({ name, text, version: named(name)?.version ?? '' });

  function give({ name, version, agents: having }: Declaration, agent: string, isGiven: boolean): void {
    const others = having.filter((each) => each !== agent);
    void act({
      about: name,
      work: () =>
        client.declarations.assign(name, { agents: isGiven ? [...others, agent] : others, version }).finally(refresh),
      done: isGiven
        ? t(`${agent} now has ${name}.`, `${agent} 已获得 ${name}。`)
        : t(`${agent} no longer has ${name}.`, `已从 ${agent} 移除 ${name}。`),
    });
  }

  function row(declaration: Declaration) {
    const { name, version, yaml, agents: having } = declaration;
    return (
      <div key={name} className="declaration" role="group" aria-label={name}>
        <strong className="handle" draggable onDragStart={(event) => event.dataTransfer.setData(DRAGGED, name)}>
          <GripVertical /> {name}
        </strong>
        <div className="quiet">{declaration.tools.join(', ')}</div>
        <div className="row">
          {agents.data?.map(({ name: agent }) => (
            <button
              key={agent}
              aria-pressed={having.includes(agent)}
              aria-disabled={isBusy}
              onClick={({ detail }) => detail < 2 && give(declaration, agent, !having.includes(agent))}
            >
              {agent}
            </button>
          ))}
          <span className="grow" />
          <button disabled={draft !== null} onClick={() => begin(name, yaml)}>
            {t('Edit', '编辑')}
          </button>
          <button onClick={() => save(yaml, `${name}.yaml`)}>{t('Export YAML', '导出 YAML')}</button>
          <Action
            about={name}
            confirm={{
              title: t(`Remove ${name} and its tools?`, `删除 ${name} 及其工具？`),
              yes: t('Remove it', '确认删除'),
            }}
            work={() => client.declarations.delete(name, { version }).finally(refresh)}
            done={t(`${name} is removed.`, `${name} 已删除。`)}
          >
            {t('Remove', '删除')}
          </Action>
        </div>
      </div>
    );
  }

  return (
    <>
      {added.error instanceof ApiError && added.error.code === 'tools_closed' ? (
        <p className="quiet">
          {t("Adding tools here is switched off in this server's config.", '此服务器的配置未开启在此添加工具。')}
        </p>
      ) : (
        <Problem error={added.error} />
      )}
      {added.data &&
        (draft ? (
          <Review draft={draft} setDraft={setDraft} secrets={added.data.secrets} refresh={refresh} />
        ) : (
          <AddTools {...added.data} onWritten={begin} />
        ))}
      <div className="columns">
        <div>
          {declarations.length > 0 && (
            <Card title={t('Added here: drag one onto an agent', '已添加：可拖到智能体上')}>
              {declarations.map(row)}
            </Card>
          )}
          <Loaded from={tools}>{(all) => <Callable tools={all} />}</Loaded>
        </div>
        <Card title={t('Agents', '智能体')}>
          {agents.data?.map((agent) => (
            <div
              key={agent.name}
              className="drop"
              role="group"
              aria-label={agent.name}
              onDragOver={(event) => event.preventDefault()}
              onDrop={(event) => {
                event.preventDefault();
                const dropped = named(event.dataTransfer.getData(DRAGGED));
                if (dropped) give(dropped, agent.name, true);
              }}
            >
              <strong>{agent.name}</strong>
              <div className="row">
                {agent.tools.map((tool) => (
                  <code key={tool}>{tool}</code>
                ))}
              </div>
            </div>
          ))}
        </Card>
      </div>
    </>
  );
}
