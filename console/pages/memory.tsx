import { useState } from 'react';
import useSWR from 'swr';
import { Link } from 'wouter';
import { isShared, type Memory, type Relation } from '../../src/plugins/memory/store/memory.ts';
import { at, client, filled } from '../api.ts';
import { Action, Area, Badge, Card, Choice, Empty, Field, Form, Loaded } from '../parts/basics.tsx';
import { t, time } from '../words.ts';

const TIERS = ['', 'profile', 'event', 'session', 'knowledge', 'lesson'];

function find({ query, tier }: Record<string, string>): Promise<Memory[]> {
  if (!query?.trim()) return client.memory.list(filled({ tier }));
  return client.memory.search(query, { ...filled({ tier }), limit: 50 });
}

function MemoryCard({ memory, onChanged }: { memory: Memory; onChanged: () => Promise<unknown> }) {
  const [isOpen, setOpen] = useState(false);
  const shared = isShared(memory.tier);
  async function correct({ text = '' }: Record<string, string>): Promise<void> {
    await client.memory.correct(memory.id, { text, shared }).then(onChanged);
    setOpen(false);
  }
  async function forget(): Promise<void> {
    if (confirm(t('Forget this, with all its versions?', '删除此记忆及其所有版本？')))
      await client.memory.delete(memory.id, { shared }).then(onChanged);
  }
  return (
    <article className="card">
      <header className="row">
        <Badge word={memory.tier} />
        <small className="quiet grow">
          {time(memory.at)} · {memory.source.by}
        </small>
        {memory.source.runId && <Link href={at`/runs/${memory.source.runId}`}>{t('Open the run', '查看运行')}</Link>}
        <button aria-pressed={isOpen} onClick={() => setOpen(!isOpen)}>
          {t('Correct', '更正')}
        </button>
        <Action work={forget}>{t('Forget', '遗忘')}</Action>
      </header>
      {isOpen ? (
        <Form submit={t('Save', '保存')} onSubmit={correct}>
          <Area label={t('Text', '内容')} name="text" defaultValue={memory.text} required />
        </Form>
      ) : (
        <p>
          {memory.field && <strong>{memory.field}: </strong>}
          {memory.text}
        </p>
      )}
    </article>
  );
}

/** The entities on a ring, with a line for each relation. */
function Graph({ relations }: { relations: Relation[] }) {
  if (relations.length === 0) return <Empty>{t('No relations.', '没有关系。')}</Empty>;
  const names = [...new Set(relations.flatMap(({ from, to }) => [from, to]))];
  function placeOf(name: string): { x: number; y: number } {
    const angle = (names.indexOf(name) / names.length) * 2 * Math.PI;
    return { x: 170 * Math.sin(angle), y: -115 * Math.cos(angle) };
  }
  return (
    <svg className="graph" viewBox="-240 -150 480 290">
      {relations.map(({ from, type, to }, index) => {
        const [start, end] = [placeOf(from), placeOf(to)];
        return (
          <g key={index}>
            <title>{`${from} ${type} ${to}`}</title>
            <line x1={start.x} y1={start.y} x2={end.x} y2={end.y} />
            <circle cx={start.x * 0.1 + end.x * 0.9} cy={start.y * 0.1 + end.y * 0.9} r={3} />
            <text x={(start.x + end.x) / 2} y={(start.y + end.y) / 2}>
              {type}
            </text>
          </g>
        );
      })}
      {names.map((name) => (
        <text key={name} className="entity" {...placeOf(name)}>
          {name}
        </text>
      ))}
    </svg>
  );
}

export function MemoryPage() {
  const [filter, setFilter] = useState<Record<string, string>>({});
  const memories = useSWR(['memory', filter], () => find(filter), {
    revalidateOnFocus: false,
    shouldRetryOnError: false,
  });
  const [walked, setWalked] = useState<Relation[]>();
  const refresh = () => (setWalked(undefined), memories.mutate());
  return (
    <>
      <Form submit={t('Search', '搜索')} onSubmit={setFilter}>
        <Field
          label={t('Your memories and shared knowledge', '你的记忆与共享知识')}
          name="query"
          type="search"
          size={36}
        />
        <Choice label={t('Tier', '层级')} name="tier" options={TIERS} />
      </Form>
      <div className="columns">
        <div>
          <Loaded from={memories}>
            {(found) =>
              found.length === 0 ? (
                <Empty>{t('No memory fits.', '没有符合条件的记忆。')}</Empty>
              ) : (
                found.map((memory) => (
                  <MemoryCard key={`${memory.id}/${memory.version}`} memory={memory} onChanged={refresh} />
                ))
              )
            }
          </Loaded>
        </div>
        <div>
          <Card title={t('Graph', '关系图')}>
            <Form
              submit={t('Follow', '展开')}
              onSubmit={async ({ from = '' }) => setWalked(await client.memory.graph({ from, limit: 40 }))}
            >
              <Field label={t('Entity', '实体')} name="from" required />
            </Form>
            <Graph
              relations={walked ?? memories.data?.flatMap((memory) => memory.relations ?? []).slice(0, 40) ?? []}
            />
          </Card>
        </div>
      </div>
    </>
  );
}
