// What a request says besides its form, and how it ended.
import type { Request } from '../../src/app/console/desk/case.ts';
import type { Wait } from '../../src/client/index.ts';
import { Table } from '../parts/basics.tsx';
import { waitWords } from '../shell/wait-words.ts';
import { asText, t, time } from '../words.ts';
import { briefly, nameOf, OUTCOMES, verdictOf } from './words.ts';

type Sourced = { field: string; value: unknown; source: string | null; trusted: boolean };

export function Values({ of }: { of: unknown }) {
  if (of === undefined) return null;
  if (!of || typeof of !== 'object') return <pre>{asText(of)}</pre>;
  return (
    <dl className="values">
      {Object.entries(of).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{asText(value)}</dd>
        </div>
      ))}
    </dl>
  );
}

function sourcesIn(details: unknown): Sourced[] | undefined {
  const sources = (details as { sources?: unknown } | undefined)?.sources;
  return Array.isArray(sources) ? sources : undefined;
}

/** The message goes on to list the values and their sources, which the table beneath it has. */
const gistOf = (wait: Wait): string =>
  wait.kind === 'approval' && sourcesIn(wait.details)?.some(({ trusted }) => !trusted)
    ? waitWords(wait.message.replace(/(?<=holds outside text: ).*/s, ''))
    : waitWords(wait.message);

function Details({ of }: { of: unknown }) {
  const sources = sourcesIn(of);
  if (!sources) return <Values of={of} />;
  const origin = ({ source, trusted }: Sourced) =>
    trusted ? (
      source
    ) : (
      <span className="doubted">
        {source ? t(`${source} (outside text)`, `${source}（外部文本）`) : t('No known source', '来源不明')}
      </span>
    );
  return (
    <Table
      rows={sources}
      empty={t('No value could be traced.', '没有可追溯的值。')}
      columns={[
        [t('Field', '字段'), ({ field }) => field],
        [t('Value', '值'), ({ value }) => asText(value), 'wraps'],
        [t('Where it came from', '来源'), origin, 'wraps'],
      ]}
    />
  );
}

export function Facts({ wait }: { wait: Wait }) {
  const written = [wait.reason?.user ?? [], (wait.since ?? []).map(({ text }) => text)].flat();
  return (
    <>
      <p>{gistOf(wait)}</p>
      {wait.kind === 'approval' && <Details of={wait.details} />}
      {written.map((text, index) => (
        <blockquote key={index}>
          <small className="quiet">
            {index === 0 ? t('The customer wrote', '客户消息') : t('And since then', '之后的消息')}
          </small>
          {text}
        </blockquote>
      ))}
      {wait.kind === 'unknown-outcome' && (
        <p>
          {t('Look for this key in the other system:', '请在对方系统中查找此幂等键：')}{' '}
          <code>{wait.idempotencyKey}</code>
        </p>
      )}
      {wait.kind === 'input' && wait.url && (
        <p>
          {t('The tool asks the customer to open this address:', '工具请客户打开此地址：')} <code>{wait.url}</code>
        </p>
      )}
      {wait.related?.map(({ id, args }) => (
        <p key={id} className="doubted">
          {t('Also waiting in this conversation:', '此对话中另有待审批：')} {briefly(args)}
        </p>
      ))}
    </>
  );
}

/** It stands below the buttons, so it moves none when it changes. */
export function Standing({ request: { wait, editedTo, failure } }: { request: Request }) {
  const { closed, outcome, approvals = [], count = 1 } = wait;
  const isBad = outcome?.status === 'failed' || outcome?.status === 'unknown';
  return (
    <div aria-live="polite">
      {closed && (
        <div className={isBad ? 'problem' : 'good'}>
          <strong>{verdictOf(wait)}</strong> · {time(closed.at)}
          {closed.note && <div>{closed.note}</div>}
          {editedTo !== undefined && (
            <div>
              {t('Changed to:', '已修改为：')} {briefly(editedTo)}
            </div>
          )}
          {outcome && <div>{OUTCOMES[outcome.status]}</div>}
          {failure && <div>{failure}</div>}
        </div>
      )}
      {!closed && count > 1 && (
        <p>
          {t(`${approvals.length} of ${count} approvals`, `已批准 ${approvals.length}/${count}`)}
          {approvals.map(({ by, note }) => ` · ${nameOf(by)}${note ? ` (${note})` : ''}`)}
        </p>
      )}
      {!closed && 'expiresAt' in wait && wait.expiresAt && (
        <p className="quiet">
          {t('Expires', '到期时间')} {time(wait.expiresAt)}
        </p>
      )}
    </div>
  );
}
