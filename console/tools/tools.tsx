import { GripVertical } from 'lucide-react';
import { useState } from 'react';
import type { ToolInfo } from '../../src/plugins/toolbox/api.ts';
import { ApiError, client, save, useAction, useApi } from '../api.ts';
import { Action, Area, Badge, Card, Empty, Field, Form, Loaded, Problem } from '../parts/basics.tsx';
import { asText, t } from '../words.ts';
import { AddTools } from './add.tsx';

const DRAGGED = 'application/x-longrein-declaration';

function Tool({ name, description, effect, inputSchema }: ToolInfo) {
  const [result, setResult] = useState<string>();
  const blank = Object.fromEntries(Object.keys(inputSchema.properties ?? {}).map((key) => [key, '']));
  async function call({ args = '' }: Record<string, string>): Promise<void> {
    setResult(undefined);
    if (effect !== 'read' && !confirm(t(`This really runs ${name}. Go on?`, `这会真实执行 ${name}。继续？`))) return;
    setResult(asText(await client.tools.call(name, JSON.parse(args))));
  }
  return (
    <details>
      <summary>
        <strong>{name}</strong> <Badge word={effect} /> <span className="quiet">{description}</span>
      </summary>
      <Form submit={t('Try it', '试用')} onSubmit={call}>
        <Area label={t('Arguments', '参数')} name="args" defaultValue={asText(blank)} />
      </Form>
      {result !== undefined && <pre role="status">{result}</pre>}
    </details>
  );
}

export function ToolsPage() {
  const tools = useApi(client.tools.list, []);
  const agents = useApi(client.agents.list, []);
  const added = useApi(client.declarations.list, []);
  const [words, setWords] = useState('');
  const giving = useAction();
  const declarations = added.data?.declarations ?? [];
  const refresh = () => Promise.all([tools.mutate(), agents.mutate(), added.mutate()]);

  function give(name: string, agent: string, isGiven: boolean): void {
    const others = declarations.find((each) => each.name === name)?.agents.filter((each) => each !== agent);
    if (others)
      giving.run(() =>
        client.declarations.assign(name, { agents: isGiven ? [...others, agent] : others }).then(refresh),
      );
  }
  async function remove(name: string): Promise<void> {
    if (confirm(t(`Remove ${name}?`, `删除 ${name}？`))) await client.declarations.delete(name).then(refresh);
  }

  return (
    <>
      {added.error && (
        <p className="quiet">
          {added.error instanceof ApiError ? `${added.error.detail} ${added.error.hint}` : added.error.message}
        </p>
      )}
      {added.data && <AddTools {...added.data} taken={declarations.map(({ name }) => name)} onAdded={refresh} />}
      <Problem error={giving.error} />
      <div className="columns">
        <div>
          {declarations.length > 0 && (
            <Card title={t('Added here: drag one onto an agent', '已添加：可拖到智能体上')}>
              {declarations.map(({ name, yaml, agents: having }) => (
                <div key={name} className="row">
                  <strong
                    className="grow handle"
                    draggable
                    onDragStart={(event) => event.dataTransfer.setData(DRAGGED, name)}
                  >
                    <GripVertical /> {name}
                  </strong>
                  {agents.data?.map(({ name: agent }) => (
                    <button
                      key={agent}
                      aria-pressed={having.includes(agent)}
                      disabled={giving.isBusy}
                      onClick={() => give(name, agent, !having.includes(agent))}
                    >
                      {agent}
                    </button>
                  ))}
                  <button onClick={() => save(yaml, `${name}.yaml`)}>{t('Export YAML', '导出 YAML')}</button>
                  <Action work={() => remove(name)}>{t('Remove', '删除')}</Action>
                </div>
              ))}
            </Card>
          )}
          <Card title={t('Tools that you may call', '你可调用的工具')}>
            <div className="row">
              <Field
                label={t('Search', '搜索')}
                type="search"
                onChange={(event) => setWords(event.target.value.toLowerCase())}
              />
            </div>
            <Loaded from={tools}>
              {(all) => {
                const found = all.filter((tool) => `${tool.name} ${tool.description}`.toLowerCase().includes(words));
                return found.length > 0 ? (
                  found.map((tool) => <Tool key={tool.name} {...tool} />)
                ) : (
                  <Empty>{t('No tools.', '没有工具。')}</Empty>
                );
              }}
            </Loaded>
          </Card>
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
                give(event.dataTransfer.getData(DRAGGED), agent.name, true);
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
