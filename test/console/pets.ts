/** An OpenAPI document with a read and a write. */
export const PETS = JSON.stringify({
  openapi: '3.1.0',
  info: { title: 'Pets' },
  paths: {
    '/pets/{id}': {
      parameters: [{ name: 'id', in: 'path', required: true, schema: { type: 'integer' } }],
      get: { operationId: 'getPet' },
      delete: { operationId: 'deletePet' },
    },
  },
});
