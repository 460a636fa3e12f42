{ type: object, properties: { item: { type: string } } }
