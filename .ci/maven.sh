# For the scripts in services/ whose servers are jars. It installs Java and Maven if they are missing.
#
#   maven_jars FOLDER GROUP:ARTIFACT:VERSION...
#
# Puts the artifacts and all that they need at run time into FOLDER, for `java -cp "FOLDER/*"`. Does nothing if they are there.
maven_jars() {
  local folder=$1 coordinates group artifact version
  shift
  command -v java >/dev/null && command -v mvn >/dev/null ||
    { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq default-jre-headless maven; }
  [ "$(cat "$folder/fetched" 2>/dev/null)" != "$*" ] || return 0
  mkdir -p "$folder"
  rm -f "$folder"/*.jar
  {
    echo '<project><modelVersion>4.0.0</modelVersion><groupId>longrein</groupId><artifactId>jars</artifactId><version>0</version><dependencies>'
    for coordinates; do
      IFS=: read -r group artifact version <<<"$coordinates"
      echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId><version>$version</version></dependency>"
    done
    echo '</dependencies></project>'
  } >"$folder/pom.xml"
  mvn -q -B -f "$folder/pom.xml" org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
    -DincludeScope=runtime -Dmdep.prependGroupId -DoutputDirectory="$folder" &&
    echo "$*" >"$folder/fetched"
}
