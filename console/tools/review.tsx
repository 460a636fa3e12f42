// A declaration before it is live: its text, the choice of an OpenAPI document's operations, and a trial of each tool.
import { useState } from 'react';
import useSWR from 'swr';
import type { Declaration } from '../../src/app/console/declarations.ts';
import type { Choices } from '../../src/app/console/schemas.ts';
import { client } from '../api.ts';
import { Action, Area, Badge, Card, Choice, Filter, Problem } from '../parts/basics.tsx';
import { t } from '../words.ts';
import { listOf } from './form.tsx';
import { TryTool } from './try.tsx';

/** `version` is that of the declaration of this name when the draft was begun, and empty if there was none. */
export type Draft = Choices & { name: string; text: string; version: Declaration['version'] };

type Props = { draft: Draft; setDraft: (draft?: Draft) => void; secrets: string[]; refresh: () => Promise<unknown> };

export function Review({ draft, setDraft, secrets, refresh }: Props) {
  const { name, version, ...body } = draft;
  const [typed, setTyped] = useState<string>();
  const preview = useSWR(['preview', name, body], () => client.declarations.preview(name, body), {
    keepPreviousData: true,
    revalidateOnFocus: false,
    shouldRetryOnError: false,
  });
  const { operations, choices, tools = [] } = preview.data ?? {};
  const chosen = { ...choices, ...draft };
  const change = (changes: Partial<Draft>) => setDraft({ ...draft, ...changes });
  const picked = chosen.operations ?? [];
  const add = () =>
    client.declarations
      .put(name, { ...body, version })
      .finally(refresh)
      .then((added) => (setDraft(undefined), added.tools.join(', ')));

  return (
    <Card title={t(`Draft of “${name}”, not live yet`, `“${name}”的草稿，尚未上线`)}>
      <div className="row">
        <Action
          primary
          about={name}
          work={add}
          confirm={
            version
              ? {
                  title: t(`Replace ${name}? Its agents keep it.`, `替换 ${name}？其智能体将继续使用。`),
                  yes: t('Replace', '替换'),
                }
              : undefined
          }
          done={(names) => t(`Now live: ${names}.`, `已上线：${names}。`)}
        >
          {t('Make it live', '上线')}
        </Action>
        <Action
          confirm={{ title: t('Discard this draft?', '放弃此草稿？'), yes: t('Discard', '放弃') }}
          work={async () => setDraft(undefined)}
        >
          {t('Discard the draft', '放弃草稿')}
        </Action>
        <Area
          label={t('Declaration', '声明')}
          rows={6}
          value={typed ?? draft.text}
          onChange={(event) => setTyped(event.target.value)}
          onBlur={() => (change({ text: typed ?? draft.text }), setTyped(undefined))}
        />
      </div>
      {operations && (
        <>
          <div className="row">
            <Filter
              label={t('Base URL', '服务地址')}
              value={chosen.baseUrl ?? ''}
              onChange={(url) => change({ baseUrl: url || undefined })}
            />
            <Choice
              label={t('Bearer secret', 'Bearer 密钥')}
              none="–"
              options={['', ...secrets]}
              value={chosen.secret ?? ''}
              onChange={(event) => change({ secret: event.target.value })}
            />
            <Filter
              label={t('Prefix', '前缀')}
              placeholder={`${name}_`}
              value={chosen.prefix ?? ''}
              onChange={(prefix) => change({ prefix })}
            />
            <Filter
              label={t('Every operation needs', '所有操作所需权限')}
              value={chosen.permissions?.join(', ') ?? ''}
              onChange={(list) => change({ permissions: listOf(list) })}
            />
            <Filter
              label={t('Writes also need', '写入另需权限')}
              value={chosen.writePermissions?.join(', ') ?? `call:${name}`}
              onChange={(list) => change({ writePermissions: list ? listOf(list) : undefined })}
            />
          </div>
          <div className="operations" role="group" aria-label={t('Operations', '操作')}>
            {operations.map((each) => (
              <label key={each.name}>
                <input
                  type="checkbox"
                  checked={picked.includes(each.name)}
                  onChange={({ target }) =>
                    change({
                      operations: target.checked
                        ? [...picked, each.name]
                        : picked.filter((other) => other !== each.name),
                    })
                  }
                />
                <strong>{each.name}</strong> <Badge word={each.isWrite ? 'write' : 'read'} />
                <span className="quiet">{`${each.method} ${each.path}`}</span>
              </label>
            ))}
          </div>
        </>
      )}
      <Problem error={preview.error} />
      {!preview.error &&
        tools.map((tool) => (
          <TryTool
            key={tool.name}
            tool={tool}
            call={async (args) =>
              (
                await client.declarations.trial(name, {
                  ...body,
                  tool: tool.name,
                  args,
                  writes: tool.effect !== 'read',
                })
              ).result
            }
          />
        ))}
    </Card>
  );
}
