# The frameworks whose programs docs/coming-from.md shows, in the versions that it names.
export FRAMEWORK_PACKAGES=$services/frameworks
[ -d "$FRAMEWORK_PACKAGES/node_modules/@mastra/core" ] || {
  mkdir -p "$FRAMEWORK_PACKAGES"
  npm install --prefix "$FRAMEWORK_PACKAGES" --no-audit --no-fund --loglevel error --ignore-scripts \
    ai@7.1 @ai-sdk/openai@4 langchain@1.6 @langchain/langgraph@1.8 @langchain/core@1 @langchain/openai@1 @mastra/core@1.85 zod@4
}
