import { diffWordsWithSpace } from 'diff';
import { useDeferredValue, useState } from 'react';
import type { PromptInfo } from '../../src/plugins/prompts/api.ts';
import { client, useApi } from '../api.ts';
import { Canary } from '../evals/canary.tsx';
import { Action, Area, Card, Choice, Empty, Field, Form, Loaded } from '../parts/basics.tsx';
import { percent, t } from '../words.ts';

type Props = { prompt: PromptInfo; onChanged: () => Promise<unknown> };

const useVersion = (name: string, version: number) => useApi(client.prompts.get, [name, { version }]);

function Changes({ prompt, draft }: { prompt: PromptInfo; draft: string }) {
  const [version, setVersion] = useState(prompt.stable);
  const settled = useDeferredValue(draft);
  return (
    <Card title={t('Changes', '差异')}>
      <div className="row">
        <Choice
          label={t('Against version', '对比版本')}
          value={version}
          options={prompt.versions.map((each) => String(each.version))}
          onChange={(event) => setVersion(Number(event.target.value))}
        />
      </div>
      <Loaded from={useVersion(prompt.name, version)}>
        {({ text }) => (
          <pre>
            {diffWordsWithSpace(text, settled).map(({ added, removed, value }, index) => {
              const Mark = added ? 'ins' : removed ? 'del' : 'span';
              return <Mark key={index}>{value}</Mark>;
            })}
          </pre>
        )}
      </Loaded>
    </Card>
  );
}

function Editor({ prompt, text, onChanged }: Props & { text: string }) {
  const { name, stable, canary } = prompt;
  const [draft, setDraft] = useState(text);
  return (
    <div className="columns">
      <Card title={t(`Version ${stable} is stable`, `稳定版本：${stable}`)}>
        {canary && (
          <p className="good">
            {t(
              `Version ${canary.version} goes to ${percent(canary.share)} of sessions.`,
              `版本 ${canary.version} 正灰度到 ${percent(canary.share)} 的会话。`,
            )}
          </p>
        )}
        <Form
          submit={t('Publish', '发布')}
          onSubmit={({ share }) =>
            client.prompts.publish(name, draft, { canary: Number(share) < 100 && Number(share) / 100 }).then(onChanged)
          }
        >
          <Area
            label={t('Text', '内容')}
            rows={12}
            required
            value={draft}
            onChange={(event) => setDraft(event.target.value)}
          />
          <Field
            label={t('Share of sessions, %', '会话比例（%）')}
            name="share"
            type="number"
            min={1}
            max={100}
            defaultValue={5}
            required
          />
        </Form>
        <div className="row">
          {canary && (
            <Action work={() => client.prompts.promote(name).then(onChanged)}>
              {t('Promote the canary', '全量发布')}
            </Action>
          )}
          {prompt.versions.length > 1 && (
            <Action work={() => client.prompts.rollback(name).then(onChanged)}>
              {canary ? t('Withdraw the canary', '撤回灰度') : t('Roll back', '回滚')}
            </Action>
          )}
        </div>
      </Card>
      <Changes prompt={prompt} draft={draft} />
    </div>
  );
}

function Prompt(props: Props) {
  const { name, stable, canary } = props.prompt;
  const version = canary?.version ?? stable;
  return (
    <Loaded from={useVersion(name, version)}>
      {({ text }) => <Editor key={`${name}/${version}`} {...props} text={text} />}
    </Loaded>
  );
}

export function PromptsPage() {
  const prompts = useApi(client.prompts.list, []);
  const [chosen, choose] = useState<string>();
  return (
    <Loaded from={prompts}>
      {(all) => {
        const prompt = all.find(({ name }) => name === chosen) ?? all[0];
        if (!prompt)
          return (
            <Empty>
              {t(
                'There are no prompts. Name a folder under “prompts” in the config.',
                '没有提示词。请在配置的“prompts”中指定目录。',
              )}
            </Empty>
          );
        return (
          <>
            <div className="row">
              <Choice
                label={t('Prompt', '提示词')}
                options={all.map(({ name }) => name)}
                onChange={(event) => choose(event.target.value)}
              />
            </div>
            <Prompt prompt={prompt} onChanged={() => prompts.mutate()} />
            {prompt.canary && <Canary key={prompt.canary.version} prompt={prompt.name} />}
          </>
        );
      }}
    </Loaded>
  );
}
