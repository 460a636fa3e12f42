import { diffWordsWithSpace } from 'diff';
import { useDeferredValue } from 'react';
import { client, useApi } from '../api.ts';
import { Canary } from '../evals/canary.tsx';
import { Action, Area, Card, Choice, Empty, Field, Form, Loaded } from '../parts/basics.tsx';
import { useFilters } from '../shell/address.ts';
import { useDraft } from '../shell/drafts.ts';
import { useCan } from '../shell/me.ts';
import { t } from '../words.ts';
import { History, type Props, Release, Restore, seenOf, WRITE } from './release.tsx';

const useVersion = (name: string, version: number) => useApi(client.prompts.get, [name, { version }]);

function Changes({ prompt, refresh, draft }: Props & { draft: string }) {
  const [{ against }, setFilters] = useFilters({ against: '' });
  const version = Number(against) || prompt.stable;
  const settled = useDeferredValue(draft);
  return (
    <Card title={t('Changes', '差异')}>
      <div className="row">
        <Choice
          label={t('Against version', '对比版本')}
          value={version}
          options={prompt.versions.map((each) => String(each.version))}
          onChange={(event) => setFilters({ against: event.target.value })}
        />
        <Restore prompt={prompt} refresh={refresh} to={version} />
      </div>
      <Loaded from={useVersion(prompt.name, version)}>
        {({ text }) => (
          <pre tabIndex={0}>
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

function Editor({ prompt, text, version, refresh }: Props & { text: string; version: number }) {
  const { name, canary } = prompt;
  const inUse = { text, share: String(canary ? Number((canary.share * 100).toFixed(4)) : 5) };
  const [typed, setTyped] = useDraft<Partial<typeof inUse>>(`prompt/${name}`, {});
  const draft = { ...inUse, ...typed };
  const share = Number(draft.share) / 100;
  const mayWrite = useCan()(WRITE);
  const publish = () =>
    client.prompts
      .publish(name, draft.text, { canary: share < 1 && share, seen: seenOf(prompt) })
      .finally(refresh)
      .then(() => setTyped(undefined));

  return (
    <div className="columns">
      <Card
        title={
          mayWrite ? t(`Edit version ${version}`, `编辑版本 ${version}`) : t(`Version ${version}`, `版本 ${version}`)
        }
      >
        {mayWrite ? (
          <Form
            submit={t('Publish', '发布')}
            about={name}
            confirm={
              share < 1
                ? undefined
                : {
                    title: t('Give this text to every session?', '将此内容发布到所有会话？'),
                    yes: t('Publish to all', '全量发布'),
                  }
            }
            done={t(`“${name}” is published.`, `“${name}”已发布。`)}
            onSubmit={publish}
          >
            <Area
              label={t('Text', '内容')}
              rows={12}
              required
              value={draft.text}
              onChange={(event) => setTyped({ ...typed, text: event.target.value })}
            />
            <Field
              label={t('Share of sessions, %', '会话比例（%）')}
              type="number"
              min={0}
              max={100}
              step="any"
              required
              value={draft.share}
              onChange={(event) => setTyped({ ...typed, share: event.target.value })}
            />
            <Action
              disabled={Object.keys(typed).length === 0}
              confirm={{ title: t('Discard your changes?', '放弃你的修改？'), yes: t('Discard', '放弃') }}
              work={async () => setTyped(undefined)}
            >
              {t('Discard the draft', '放弃草稿')}
            </Action>
          </Form>
        ) : (
          <pre tabIndex={0}>{text}</pre>
        )}
      </Card>
      <Changes prompt={prompt} refresh={refresh} draft={draft.text} />
    </div>
  );
}

function Prompt(props: Props) {
  const { name, stable, canary } = props.prompt;
  const version = canary?.version ?? stable;
  const can = useCan();
  return (
    <>
      <Release {...props} />
      <Loaded from={useVersion(name, version)}>
        {({ text }) => <Editor {...props} text={text} version={version} />}
      </Loaded>
      {canary && can('evals:read') && <Canary key={canary.version} prompt={name} />}
      <History prompt={props.prompt} />
    </>
  );
}

export function PromptsPage() {
  const prompts = useApi(client.prompts.list, []);
  const [filters, setFilters] = useFilters({ prompt: '', against: '' });
  return (
    <Loaded from={prompts}>
      {(all) => {
        const prompt = all.find(({ name }) => name === filters.prompt) ?? all[0];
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
                value={prompt.name}
                options={all.map(({ name }) => name)}
                onChange={(event) => setFilters({ prompt: event.target.value, against: '' })}
              />
            </div>
            <Prompt key={prompt.name} prompt={prompt} refresh={() => prompts.mutate()} />
          </>
        );
      }}
    </Loaded>
  );
}
