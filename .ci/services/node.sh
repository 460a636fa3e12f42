# The Node versions on which test/install installs the package.
export NODE_VERSIONS=$services/node
for major in 20 22 24; do
  [ -x "$NODE_VERSIONS/$major/node_modules/.bin/node" ] || {
    mkdir -p "$NODE_VERSIONS/$major"
    echo '{ "allowScripts": { "node": true } }' > "$NODE_VERSIONS/$major/package.json"
    npm install --prefix "$NODE_VERSIONS/$major" --no-audit --no-fund --loglevel error "node@$major"
  }
done
