# A server and two workers on PostgreSQL, Redis, Kafka and S3, for one machine. See docs/deployment.md.
# NOT RUN by this project's tests, which have no Docker: they check it with `docker-compose config` only.
name: longrein

x-node: &node
  image: longrein:local
  init: true
  restart: unless-stopped
  # The drain of requests, and then the deadline of a write in flight.
  stop_grace_period: 45s
  volumes: ['${LONGREIN_CONFIG:-./config}:/app/config:ro']
  environment:
    LONGREIN_KEY: ${LONGREIN_KEY:?make one with `openssl rand -base64 32`}
    DATABASE_URL: postgres://longrein:${POSTGRES_PASSWORD:?make one with `openssl rand -hex 16`}@postgres/longrein
    REDIS_URL: redis://redis:6379
    KAFKA_BROKERS: kafka:9092
    S3_ENDPOINT: http://s3:8333
    AWS_ACCESS_KEY_ID: longrein
    AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?make one with `openssl rand -hex 16`}
    OPENAI_API_KEY: ${OPENAI_API_KEY:-}
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }
    kafka: { condition: service_started }
    bucket: { condition: service_completed_successfully }

services:
  server:
    <<: *node
    build: { context: .., dockerfile: deploy/Dockerfile }
    pull_policy: build
    ports: ['127.0.0.1:7340:7340']
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:7340/readyz').then((it) => process.exit(it.ok ? 0 : 1))"]
      interval: 10s

  worker:
    <<: *node
    # It runs the image that the server builds.
    pull_policy: never
    command: [worker]
    deploy: { replicas: 2 }

  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    environment:
      POSTGRES_USER: longrein
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ['postgres:/var/lib/postgresql']
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, longrein]
      interval: 2s
      retries: 30

  # It holds nothing that must last.
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, '']

  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ['kafka:/var/lib/kafka/data']

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 port asks for credentials, so the others stay inside the container.
    command: [server, -dir=/data, -ip=127.0.0.1, -ip.bind=127.0.0.1, -s3, -s3.ip.bind=0.0.0.0, -s3.config=/etc/s3.json]
    configs: [{ source: s3, target: /etc/s3.json }]
    volumes: ['s3:/data']

  bucket:
    image: amazon/aws-cli:2.31.0
    restart: on-failure
    entrypoint: [sh, -c]
    command: ['until aws s3api head-bucket --bucket longrein || aws s3 mb s3://longrein; do sleep 2; done']
    environment:
      AWS_ENDPOINT_URL: http://s3:8333
      AWS_REGION: us-east-1
      AWS_ACCESS_KEY_ID: longrein
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET}
    depends_on: [s3]

configs:
  s3:
    content: |
      { "identities": [{ "name": "longrein", "actions": ["Admin", "Read", "Write", "List"],
        "credentials": [{ "accessKey": "longrein", "secretKey": "${S3_SECRET}" }] }] }

volumes:
  postgres:
  kafka:
  s3:
