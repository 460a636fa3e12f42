# The weights of `rerank: 'local'`. They are converted here, since not every mirror of the hub has their ONNX form.
export RERANKER_MODEL=$services/reranker
if [ ! -f "$RERANKER_MODEL/onnx/model.onnx" ]; then
  for file in config.json tokenizer.json tokenizer_config.json model.safetensors; do
    curl -fsSL --create-dirs -o "$RERANKER_MODEL/$file" \
      "https://huggingface.co/cross-encoder/ms-marco-MiniLM-L6-v2/resolve/main/$file"
  done
  python3 -m venv "$RERANKER_MODEL/venv"
  "$RERANKER_MODEL/venv/bin/pip" install -q onnx safetensors numpy
  "$RERANKER_MODEL/venv/bin/python" test/support/cross-encoder-to-onnx.py "$RERANKER_MODEL"
fi
