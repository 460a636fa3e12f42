import type { ComponentProps, ReactNode } from 'react';
import { useAction } from '../api.ts';
import { t, term } from '../words.ts';

export const Badge = ({ word }: { word: string }) => (
  <span className="badge" data-word={word}>
    {term(word)}
  </span>
);

export const Empty = ({ children }: { children: ReactNode }) => <p className="empty">{children}</p>;

export const Card = ({ title, children }: { title: string; children: ReactNode }) => (
  <section className="card" aria-label={title}>
    <h2>{title}</h2>
    {children}
  </section>
);

export const Text = ({ label, children }: { label: string; children: string }) => (
  <>
    <h3>{label}</h3>
    <pre>{children}</pre>
  </>
);

export const Problem = ({ error }: { error?: { message: string; detail?: string; hint?: string } }) =>
  error && (
    <div className="problem" role="alert">
      <strong>{error.detail ?? error.message}</strong>
      {error.hint && <div>{error.hint}</div>}
    </div>
  );

export function Loaded<T>({ from, children }: { from: { data?: T; error?: Error }; children: (data: T) => ReactNode }) {
  return (
    <>
      <Problem error={from.error} />
      {from.data === undefined ? !from.error && <Empty>{t('Loading…', '加载中…')}</Empty> : children(from.data)}
    </>
  );
}

export const Figures = ({ of }: { of: [label: string, value: ReactNode][] }) => (
  <dl className="figures">
    {of.map(([label, value]) => (
      <div key={label}>
        <dt>{label}</dt>
        <dd>{value}</dd>
      </div>
    ))}
  </dl>
);

export type Column<Row> = [title: string, cell: (row: Row) => ReactNode, className?: string];

export function Table<Row>(props: { rows: Row[]; columns: Column<Row>[]; empty: string; className?: string }) {
  const { rows, columns, empty } = props;
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  return (
    <div className={`table ${props.className ?? ''}`}>
      <table>
        <thead>
          <tr>
            {columns.map(([title, , className], at) => (
              <th key={at} className={className}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {columns.map(([, cell, className], at) => (
                <td key={at} className={className}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

type Labelled<Props> = Props & { label: string };

export const Field = ({ label, ...input }: Labelled<ComponentProps<'input'>>) => (
  <label>
    <span>{label}</span>
    <input {...input} />
  </label>
);

export const Area = ({ label, ...area }: Labelled<ComponentProps<'textarea'>>) => (
  <label className="wide">
    <span>{label}</span>
    <textarea aria-label={label} spellCheck={false} {...area} />
  </label>
);

export const Choice = ({
  label,
  options,
  none = t('All', '全部'),
  ...select
}: Labelled<ComponentProps<'select'> & { options: readonly string[]; none?: string }>) => (
  <label>
    <span>{label}</span>
    <select aria-label={label} {...select}>
      {options.map((option) => (
        <option key={option} value={option}>
          {option ? term(option) : none}
        </option>
      ))}
    </select>
  </label>
);

export function Form(props: {
  submit: string;
  onSubmit: (values: Record<string, string>) => unknown;
  children: ReactNode;
}) {
  const action = useAction();
  return (
    <form
      className="row"
      onSubmit={(event) => {
        event.preventDefault();
        const values = Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>;
        action.run(async () => props.onSubmit(values));
      }}
    >
      {props.children}
      <button className="primary" disabled={action.isBusy}>
        {props.submit}
      </button>
      <Problem error={action.error} />
    </form>
  );
}

/** A button that waits for its work, and shows why it failed. */
export function Action({ work, children }: { work: () => Promise<unknown>; children: ReactNode }) {
  const action = useAction();
  return (
    <>
      <button type="button" disabled={action.isBusy} onClick={() => action.run(work)}>
        {children}
      </button>
      <Problem error={action.error} />
    </>
  );
}
