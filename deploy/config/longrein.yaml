# The config that deploy/compose.yaml mounts. The nodes take a change to this folder while they run.
store: ${DATABASE_URL}
redis: ${REDIS_URL}
kafka: ${KAFKA_BROKERS}
artifacts:
  bucket: longrein
  endpoint: ${S3_ENDPOINT}

models:
  main: openai/gpt-6-luna

agents:
  assistant:
    model: main
    instructions: Answer briefly.
