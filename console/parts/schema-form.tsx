import { lazy, type ReactNode, Suspense } from 'react';

const Fields = lazy(() => import('./schema-fields.tsx'));

export type SchemaFormProps = {
  /** A JSON Schema. The browser checks what it can, and the server checks the rest. */
  schema: object;
  value: unknown;
  onChange?: (value: unknown) => void;
  /** Called with the `value` of the button that was pressed. */
  onSubmit?: (button: string) => void;
  readOnly?: boolean;
  /** The form's buttons. */
  children?: ReactNode;
};

/** A form made from a schema. */
export const SchemaForm = (props: SchemaFormProps) => (
  <Suspense>
    <Fields {...props} />
  </Suspense>
);
