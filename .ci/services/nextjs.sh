# The packages that examples/nextjs and Longrein depend on, and a browser.
mkdir -p "$services/nextjs"
node -e '
  const manifest = require("./examples/nextjs/package.json");
  delete manifest.dependencies.longrein;
  Object.assign(manifest.dependencies, require("./package.json").dependencies);
  console.log(JSON.stringify(manifest));' > "$services/nextjs/package.json"
npm install --prefix "$services/nextjs" --no-audit --no-fund --loglevel error
export NEXTJS_PACKAGES=$services/nextjs
command -v chromium > /dev/null || { apt-get update -qq && apt-get install -y -qq chromium; }
