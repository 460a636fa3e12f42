# The tests start their own S3 server from $SEAWEEDFS_BIN.
[ -x "$services/seaweedfs/bin/weed" ] || micromamba create -y -q -p "$services/seaweedfs" -c conda-forge seaweedfs
export SEAWEEDFS_BIN=$services/seaweedfs/bin/weed
