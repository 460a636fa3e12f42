# The packages of examples/nextjs, but for Longrein itself, and a browser.
mkdir -p "$services/nextjs"
node -e '
  const manifest = require("./examples/nextjs/package.json");
  delete manifest.dependencies.longrein;
  console.log(JSON.stringify(manifest));' > "$services/nextjs/package.json"
npm install --prefix "$services/nextjs" --no-audit --no-fund --loglevel error
export NEXTJS_PACKAGES=$services/nextjs
command -v chromium > /dev/null || { apt-get update -qq && apt-get install -y -qq chromium; }
