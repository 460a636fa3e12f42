import { type ComponentProps, type ReactNode, useState } from 'react';
import { type Act, useAct } from '../shell/actions.tsx';
import { useCan } from '../shell/me.ts';
import { type Failure, forPeople } from '../shell/messages.ts';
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

export function Problem({ error }: { error?: Failure }) {
  if (!error) return null;
  const { cause, mend } = forPeople(error);
  return (
    <div className="problem" role="alert">
      <strong>{cause}</strong>
      {mend && <div>{mend}</div>}
    </div>
  );
}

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
    <div className={`table ${props.className ?? ''}`} tabIndex={0}>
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
              {columns.map(([title, cell, className], at) => (
                <td key={at} className={className} data-title={title}>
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

/** A text filter. It applies on Enter or on leaving the field, and follows the address on Back. */
export function Filter({
  value,
  onChange,
  ...field
}: Labelled<{ value: string; onChange: (value: string) => void; placeholder?: string }>) {
  const [typed, setTyped] = useState<string>();
  function apply(): void {
    if (typed !== undefined && typed.trim() !== value) onChange(typed.trim());
    setTyped(undefined);
  }
  return (
    <Field
      {...field}
      value={typed ?? value}
      onChange={(event) => setTyped(event.target.value)}
      onBlur={apply}
      onKeyDown={({ key }) => key === 'Enter' && apply()}
    />
  );
}

type FormProps = Omit<Act, 'work'> & {
  submit: string;
  onSubmit: (values: Record<string, string>) => unknown;
  children: ReactNode;
};

export function Form({ submit, onSubmit, children, ...rest }: FormProps) {
  const { act, isBusy } = useAct();
  return (
    <form
      className="row"
      onSubmit={(event) => {
        event.preventDefault();
        const values = Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>;
        void act({ ...rest, work: async () => onSubmit(values) });
      }}
    >
      {children}
      <button className="primary" aria-disabled={isBusy}>
        {submit}
      </button>
    </form>
  );
}

type ActionProps<T> = Act<T> & { needs?: string; primary?: boolean; disabled?: boolean; children: ReactNode };

/** A button for an act. It is absent for those who lack the permission that it `needs`. */
export function Action<T>({ needs, primary, disabled, children, ...rest }: ActionProps<T>) {
  const { act, isBusy } = useAct();
  const can = useCan();
  if (needs && !can(needs)) return null;
  return (
    <button
      type="button"
      className={primary ? 'primary' : undefined}
      disabled={disabled}
      aria-disabled={isBusy}
      // By the second half of a double click, the button may stand for something else.
      onClick={({ detail }) => detail < 2 && void act(rest)}
    >
      {children}
    </button>
  );
}
