// What OpenAPI 2.0 says differently.
import type { OpenApiDocument, Operation, Parameter, RequestBody, Server, Style } from './document.ts';

type Swagger = { host?: string; basePath?: string; schemes?: string[]; consumes?: string[]; produces?: string[] };
type OldParameter = Parameter & { type?: string; collectionFormat?: string; allowEmptyValue?: boolean };

const DELIMITED: Record<string, string> = { ssv: 'spaceDelimited', tsv: 'tabDelimited', pipes: 'pipeDelimited' };
const [FORM, MULTIPART] = ['application/x-www-form-urlencoded', 'multipart/form-data'];

const styleOf = ({ collectionFormat = 'csv' }: OldParameter): Style => ({
  style: DELIMITED[collectionFormat],
  explode: collectionFormat === 'multi',
});

function upgradeParameter(old: OldParameter): Parameter {
  const { name, in: place, description, required, collectionFormat: _format, allowEmptyValue: _empty, ...schema } = old;
  const typed = schema.type === 'file' ? { type: 'string', format: 'binary' } : schema;
  return { name, in: place, description, required, schema: typed, ...styleOf(old) };
}

function bodyOf(parameters: OldParameter[], consumes: string[]): RequestBody | undefined {
  const whole = parameters.find((parameter) => parameter.in === 'body');
  if (whole) {
    const types = consumes.length > 0 ? consumes : ['application/json'];
    return { ...whole, content: Object.fromEntries(types.map((type) => [type, { schema: whole.schema }])) };
  }
  const old = parameters.filter((parameter) => parameter.in === 'formData');
  if (old.length === 0) return undefined;
  const fields = old.map(upgradeParameter);
  const isMultipart =
    old.some(({ type }) => type === 'file') || (consumes.includes(MULTIPART) && !consumes.includes(FORM));
  const schema = {
    type: 'object',
    properties: Object.fromEntries(
      fields.map((each) => [each.name, { ...each.schema, description: each.description }]),
    ),
    required: fields.filter(({ required }) => required).map(({ name }) => name),
  };
  const encoding = Object.fromEntries(fields.map(({ name, style, explode }) => [name, { style, explode }]));
  return { required: schema.required.length > 0, content: { [isMultipart ? MULTIPART : FORM]: { schema, encoding } } };
}

function serverOf({ host, basePath = '/', schemes = [] }: Swagger): Server {
  const scheme = schemes.includes('http') && !schemes.includes('https') ? 'http' : 'https';
  return { url: host ? `${scheme}://${host}${basePath}` : basePath };
}

export function upgradeOperation(document: OpenApiDocument, operation: Operation): Operation {
  const inherited = { ...document, ...operation } as Swagger;
  return {
    ...operation,
    servers: [serverOf(inherited)],
    produces: inherited.produces,
    parameters: operation.parameters.filter((each) => !/^(body|formData)$/.test(each.in)).map(upgradeParameter),
    requestBody: bodyOf(operation.parameters, inherited.consumes ?? []),
  };
}
