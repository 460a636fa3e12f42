-- Counts refusals and failures in Longrein's audit topic, by the minute, tenant, agent and what was tried.
-- Run it with Flink's Kafka connector: sql-client.sh -j flink-sql-connector-kafka.jar -f refusals.sql
-- Set 'properties.bootstrap.servers', and TLS or SASL as further 'properties.*', in both tables.

SET 'pipeline.name' = 'longrein-refusals';
SET 'execution.checkpointing.interval' = '1 min';
-- How long an id and a minute's count are remembered. It must outlast the longest outage of the export.
SET 'table.exec.state.ttl' = '7 d';

CREATE TABLE audit_records (
  id STRING,
  `at` STRING,
  -- An object, or "operator" or "system".
  who STRING,
  via STRING,
  action STRING,
  `object` STRING,
  verdict STRING,
  arrived AS PROCTIME()
) WITH (
  'connector' = 'kafka',
  'topic' = 'longrein.audit',
  'properties.bootstrap.servers' = 'kafka:9092',
  'scan.startup.mode' = 'earliest-offset',
  'format' = 'json',
  'json.ignore-parse-errors' = 'true'
);

-- The last message of a key has its count.
CREATE TABLE refusals (
  `minute` STRING,
  tenant STRING,
  agent STRING,
  action STRING,
  subject STRING,
  refusals BIGINT,
  failures BIGINT,
  PRIMARY KEY (`minute`, tenant, agent, action, subject) NOT ENFORCED
) WITH (
  'connector' = 'upsert-kafka',
  'topic' = 'longrein.refusals',
  'properties.bootstrap.servers' = 'kafka:9092',
  'key.format' = 'json',
  'value.format' = 'json'
);

-- A record may come more than once.
CREATE VIEW troubles AS
SELECT
  SUBSTRING(`at` FROM 1 FOR 16) || 'Z' AS `minute`,
  COALESCE(JSON_VALUE(who, '$.tenant'), '') AS tenant,
  COALESCE(via, '') AS agent,
  action,
  -- Other objects are ids, which would each get a row.
  CASE WHEN SPLIT_INDEX(action, '.', 0) IN ('tool', 'model', 'guardrail') THEN `object` ELSE '' END AS subject,
  verdict IN ('refused', 'blocked', 'denied') AS is_refusal
FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY id, `at` ORDER BY arrived) AS nth
  FROM audit_records
  WHERE verdict IN ('refused', 'blocked', 'denied', 'failed', 'invalid', 'unknown', 'unrecordable', 'duplicated', 'damaged')
)
WHERE nth = 1;

-- No window: after an outage, records come long after their minute, and a window would drop them.
INSERT INTO refusals
SELECT `minute`, tenant, agent, action, subject, COUNT(*) FILTER (WHERE is_refusal), COUNT(*) FILTER (WHERE NOT is_refusal)
FROM troubles
GROUP BY `minute`, tenant, agent, action, subject;
