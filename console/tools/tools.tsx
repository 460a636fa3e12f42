import { GripVertical } from 'lucide-react';
import type { Declaration } from '../../src/app/console/declarations.ts';
import type { ToolInfo } from '../../src/plugins/toolbox/api.ts';
import { ApiError, client, save, useApi } from '../api.ts';
import { Action, Card, Empty, Filter, Loaded, Problem } from '../parts/basics.tsx';
import { More, usePages } from '../parts/pages.tsx';
import { useAct } from '../shell/actions.tsx';
import { useFilters } from '../shell/address.ts';
import { useDraft } from '../shell/drafts.ts';
import { useCan } from '../shell/me.ts';
import { useSteadyRows } from '../shell/steady.ts';
import { t } from '../words.ts';
import { AddTools } from './add.tsx';
import { type Draft, Review } from './review.tsx';
import { TryTool } from './try.tsx';
import './tools.css';

const DRAGGED = 'application/x-longrein-declaration';

const PAGE = 50;

async function findTools(search: string, after?: string) {
  const rows = await client.tools.list({ search, after, limit: PAGE });
  return { rows, next: rows[PAGE - 1]?.name };
}

function Callable({ tools }: { tools: ReturnType<typeof usePages<ToolInfo>> }) {
  const [{ search }, setFilters] = useFilters({ search: '' });
  const steady = useSteadyRows(search, tools.data, ({ name }) => name);
  // An added tool pushes another onto the next page.
  const isGone = (tool: ToolInfo) => steady.isGone(tool) && !(tools.hasMore && tool.name > tools.data!.at(-1)!.name);
  return (
    <Card title={t('Tools that you may call', '你可调用的工具')}>
      <div className="row">
        <Filter label={t('Search', '搜索')} value={search} onChange={(words) => setFilters({ search: words })} />
      </div>
      <Loaded from={{ data: steady.rows, error: tools.error }}>
        {(found) =>
          found.length === 0 ? (
            <Empty>{t('No tools.', '没有工具。')}</Empty>
          ) : (
            found.map((tool) => (
              <div key={tool.name} className={isGone(tool) ? 'gone' : undefined} inert={isGone(tool)}>
                <TryTool tool={tool} call={(args) => client.tools.call(tool.name, args)} />
              </div>
            ))
          )
        }
      </Loaded>
      <More of={tools} />
    </Card>
  );
}

export function ToolsPage() {
  const [{ search }] = useFilters({ search: '' });
  const tools = usePages(['tools', search], (after?: string) => findTools(search, after));
  const agents = useApi(client.agents.list, []);
  const added = useApi(client.declarations.list, useCan()('tools:write') ? [] : null);
  const [draft, setDraft] = useDraft<Draft | null>('tool/declaration', null);
  const { act, isBusy } = useAct();
  const { rows: declarations = [], isGone } = useSteadyRows('', added.data?.declarations, ({ name }) => name);
  const named = (name: string) => added.data?.declarations.find((each) => each.name === name);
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
      <div
        key={name}
        className={isGone(declaration) ? 'declaration gone' : 'declaration'}
        role="group"
        aria-label={name}
        inert={isGone(declaration)}
      >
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
          <Callable tools={tools} />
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
                {agent.tools.slice(0, PAGE).map((tool) => (
                  <code key={tool}>{tool}</code>
                ))}
                {agent.tools.length > PAGE && t(`and ${agent.tools.length - PAGE} more`, `等 ${agent.tools.length} 个`)}
              </div>
            </div>
          ))}
        </Card>
      </div>
    </>
  );
}
