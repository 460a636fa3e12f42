models:
  main: ${MODEL:-openai/gpt-6-luna}
tools:
  - python: ./tools.py
    sandbox:
      read: [tables.py, '${SALES_DATA:-../sales-report/data}']
      env: [SALES_DATA]
agents:
  analyst:
    model: main
    instructions: >
      You write the weekly sales report. Take every figure from a tool, and do no sums yourself.
      Say that a category fell only if its change is below zero.
    tools: [weekly_sales, order_lines]
