// Which argument of the tool stands for which part of an operation's request.
import type { JsonSchema } from '../../../models/model.ts';
import { essenceOf, isJsonType } from '../http/reply.ts';
import type { Media, OpenApiDocument, Operation, Parameter, RequestBody } from './document.ts';
import { freeName, listIn, mapIn, partsOf, readOnlyNames, standAlone } from './schemas.ts';

export type BodyInput = Media & {
  mediaType: string;
  form: 'json' | 'urlencoded' | 'multipart' | 'raw';
  isRequired: boolean;
  /** The argument that holds the whole body, or else the argument for each of its fields. */
  from: string | Map<string, string>;
};

export type Inputs = { schema: JsonSchema; parameters: Map<string, Parameter>; body?: BodyInput };

const FORMS = ['json', 'urlencoded', 'multipart', 'raw'] as const;
const BEYOND_FIELDS =
  'oneOf anyOf not if enum const patternProperties additionalProperties unevaluatedProperties propertyNames minProperties maxProperties dependentRequired dependentSchemas'.split(
    ' ',
  );

function formOf(mediaType: string, { schema }: Media): BodyInput['form'] {
  const essence = essenceOf(mediaType);
  if (schema?.format === 'binary') return 'raw';
  if (isJsonType(essence) || essence === '*/*') return 'json';
  if (essence === 'application/x-www-form-urlencoded') return 'urlencoded';
  return essence === 'multipart/form-data' ? 'multipart' : 'raw';
}

function chooseMedia({ content, required }: RequestBody): Omit<BodyInput, 'from'> | undefined {
  const offered = Object.entries(content ?? {}).map(([mediaType, media]) => ({
    ...media,
    mediaType,
    form: formOf(mediaType, media ?? {}),
    isRequired: required === true,
  }));
  return offered.toSorted((a, b) => FORMS.indexOf(a.form) - FORMS.indexOf(b.form))[0];
}

/** The fields of a schema that is an object with named fields and says nothing more. */
function plainFields(
  document: OpenApiDocument,
  schema: unknown,
): { fields: Map<string, unknown>; required: string[] } | undefined {
  const parts = partsOf(document, schema);
  if (parts.some((part) => (part.type ?? 'object') !== 'object' || BEYOND_FIELDS.some((key) => part[key])))
    return undefined;
  const hidden = readOnlyNames(document, parts);
  const fields = new Map<string, unknown>();
  for (const [name, field] of parts.flatMap(({ properties }) => Object.entries(mapIn(properties)))) {
    if (!hidden.includes(name)) fields.set(name, fields.has(name) ? { allOf: [fields.get(name), field] } : field);
  }
  const required = parts.flatMap((part) => listIn(part.required).map(String)).filter((name) => !hidden.includes(name));
  return fields.size > 0 && required.every((name) => fields.has(name)) ? { fields, required } : undefined;
}

const described = (schema: unknown, description: string | undefined): JsonSchema => ({
  ...mapIn(schema),
  ...(description && { description }),
});

/** Parameters are arguments by their own names. So are the fields of a plain body, which lets `bind` reach them. */
export function inputsOf(document: OpenApiDocument, operation: Operation): Inputs {
  const properties = new Map<string, unknown>();
  const required: string[] = [];
  function add(wanted: string, place: string, schema: unknown, isRequired: boolean | undefined): string {
    const name = freeName(properties.has(wanted) ? `${wanted}_${place}` : wanted, properties);
    properties.set(name, schema);
    if (isRequired) required.push(name);
    return name;
  }

  const parameters = new Map<string, Parameter>();
  for (const parameter of operation.parameters) {
    const schema = described(
      parameter.schema ?? Object.values(parameter.content ?? {})[0]?.schema,
      parameter.description,
    );
    parameters.set(add(parameter.name, parameter.in, schema, parameter.required || parameter.in === 'path'), parameter);
  }

  function addBody(media: Omit<BodyInput, 'from'>): BodyInput['from'] {
    const description = operation.requestBody?.description;
    if (media.form === 'raw') {
      const isText = /^text\/|xml|json|yaml/.test(media.mediaType);
      const schema = { type: 'string', ...(!isText && { format: 'binary' }) };
      return add(
        'body',
        'content',
        described(schema, `${description ?? ''} Sent as ${media.mediaType}.`),
        media.isRequired,
      );
    }
    const plain = plainFields(document, media.schema);
    if (!plain) return add('body', 'content', described(media.schema, description), media.isRequired);
    return new Map(
      [...plain.fields].map(([name, field]) => [name, add(name, 'body', field, plain.required.includes(name))]),
    );
  }

  // `fetch` cannot send a body with these, and OpenAPI says to ignore one.
  const media = /^(GET|HEAD)$/.test(operation.method) ? undefined : chooseMedia(operation.requestBody ?? {});
  const body = media && { ...media, from: addBody(media) };
  const whole = { type: 'object', properties: Object.fromEntries(properties), required, additionalProperties: false };
  return { schema: standAlone(document, whole), parameters, body };
}
