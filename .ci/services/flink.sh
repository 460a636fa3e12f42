# Flink with its Kafka connector, to run the job in deploy/flink. The JDK runs the test's launcher from its source.
source .ci/maven.sh
export FLINK_JARS=$services/flink
maven_jars "$FLINK_JARS" org.apache.flink:flink-{clients,table-api-java,table-planner-loader,table-runtime,connector-base,connector-files,json}:2.2.0 \
  org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2 org.slf4j:slf4j-simple:1.7.36
command -v javac >/dev/null || { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq default-jdk-headless; }
