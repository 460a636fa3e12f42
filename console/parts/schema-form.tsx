import { lazy, type ReactNode, Suspense } from 'react';

/** The same without a `Suspense` of its own, for a caller whose buttons must not move when the form has loaded. */
export const SchemaFields = lazy(() => import('./schema-fields.tsx'));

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
    <SchemaFields {...props} />
  </Suspense>
);
