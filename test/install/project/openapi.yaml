openapi: 3.1.0
info: { title: Shop, version: '1' }
paths:
  /orders:
    post:
      operationId: add_order
      description: Adds an order.
      requestBody: { content: { application/json: { schema: { $ref: order.yaml } } } }
