// The package's index also imports Ajv, for its own tests.
import Form from '@rjsf/core/lib/components/Form.js';
import getDefaultRegistry from '@rjsf/core/lib/getDefaultRegistry.js';
import type { IconButtonProps, RJSFSchema, ValidatorType, WidgetProps } from '@rjsf/utils';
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

const PlainInput = getDefaultRegistry().widgets.TextWidget!;

/** A one-line input would hide most of a long text from the person who approves it. */
function TextWidget(props: WidgetProps) {
  if (props.schema.type !== 'string') return <PlainInput {...props} />;
  return (
    <textarea
      id={props.id}
      className="message"
      value={String(props.value ?? '')}
      required={props.required}
      readOnly={props.readonly}
      onChange={({ target }) => props.onChange(target.value || undefined)}
    />
  );
}

// A browser's own date and address fields show nothing of a value that is masked or has another zone.
const widgets = {
  TextWidget,
  EmailWidget: TextWidget,
  URLWidget: TextWidget,
  DateTimeWidget: TextWidget,
  DateWidget: TextWidget,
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
      widgets={widgets}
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
