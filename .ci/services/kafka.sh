# A Kafka broker, from its own jars. The tests start it themselves.
source .ci/maven.sh
export KAFKA_JARS=$services/kafka
maven_jars "$KAFKA_JARS" org.apache.kafka:kafka_2.13:4.3.2 org.slf4j:slf4j-simple:1.7.36
