import Form from '@rjsf/core';
import type { IconButtonProps, RJSFSchema, ValidatorType } from '@rjsf/utils';
import { useId } from 'react';
import { fromJSONSchema } from 'zod';
import { t } from '../words.ts';
import type { SchemaFormProps } from './schema-form.tsx';

/** It only picks the branch of a union that a value is in. Ajv would need `eval`, which the page's policy forbids. */
const validator: ValidatorType = {
  isValid(schema, value, { $defs }) {
    try {
      return fromJSONSchema({ $defs, ...schema } as Parameters<typeof fromJSONSchema>[0]).safeParse(value).success;
    } catch {
      return false;
    }
  },
  rawValidation: () => ({}),
  validateFormData: () => ({ errors: [], errorSchema: {} }),
};

const button = (label: string) => (props: IconButtonProps) => (
  <button type="button" disabled={props.disabled} onClick={props.onClick}>
    {label}
  </button>
);

const templates = {
  ButtonTemplates: {
    AddButton: button(t('Add', '添加')),
    RemoveButton: button(t('Remove', '移除')),
    MoveUpButton: button(t('Move up', '上移')),
    MoveDownButton: button(t('Move down', '下移')),
  },
};

export default function SchemaFields({ schema, value, onChange, onSubmit, readOnly, children }: SchemaFormProps) {
  return (
    <Form
      className="schema-form"
      idPrefix={useId()}
      schema={schema as RJSFSchema}
      formData={value}
      validator={validator}
      templates={templates}
      readonly={readOnly}
      // The form adds nothing to a value that a person did not type.
      experimental_defaultFormStateBehavior={{
        emptyObjectFields: 'skipDefaults',
        arrayMinItems: { populate: 'never' },
      }}
      onChange={({ formData }, field) => field !== undefined && onChange?.(formData)}
      onSubmit={(_, event) =>
        onSubmit?.(((event.nativeEvent as SubmitEvent).submitter as HTMLButtonElement | null)?.value ?? '')
      }
    >
      <>{children}</>
    </Form>
  );
}
