# The graph's tests start their own server from these jars.
source .ci/maven.sh
export NEO4J_JARS=$services/neo4j
maven_jars "$NEO4J_JARS" org.neo4j:neo4j:5.26.30
