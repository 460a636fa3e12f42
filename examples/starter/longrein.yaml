config_version: 2

models:
  # A real model is named as vendor/model, such as openai/gpt-6-luna. Its API key goes in .env.
  main: ./scripted-model.mts

tools:
  - ./tools.mts

roles:
  staff: [waits:decide]

agents:
  support:
    model: main
    instructions: You help the customers of a shop with their orders. Answer briefly.
    tools: [get_order, refund_order]
