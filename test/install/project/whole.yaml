# What must work with no further package.
store: ${STORE}
models:
  claude: { provider: anthropic, model: claude-sonnet-4-5, api_key: none, base_url: '${MOCK}' }
  gemini: { provider: google, model: gemini-2.5-flash, api_key: none, base_url: '${MOCK}' }
tools:
  - name: double
    description: Doubles a number.
    effect: read
    input_schema: { type: object, properties: { n: { type: number } } }
    module: double.mjs
  - openapi: openapi.yaml
    base_url: ${MOCK}
  - mcp: { command: '${NODE}', args: ['${MCP_SERVER}'] }
  - mcp: { url: '${SERVED}/mcp' }
    auth: { bearer: '${TOKEN}' }
agents:
  claude: { model: claude, instructions: Help., tools: [double] }
  gemini: { model: gemini, instructions: Help., tools: [double] }
