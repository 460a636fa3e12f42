# A real model server for src/models/llama-cpp.test.ts, which starts it itself.
export LLAMA_SERVER=$services/llama/bin/llama-server LLAMA_MODEL=$services/smollm/model.gguf
[ -x "$LLAMA_SERVER" ] || micromamba create -y -q -p "$services/llama" -c conda-forge llama.cpp
if [ ! -f "$LLAMA_MODEL" ]; then
  for file in config.json tokenizer.json tokenizer_config.json model.safetensors; do
    curl -fsSL --create-dirs -o "$services/smollm/$file" \
      "https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main/$file"
  done
  python3 -m venv "$services/smollm/venv"
  "$services/smollm/venv/bin/pip" install -q gguf numpy
  "$services/smollm/venv/bin/python" test/support/smollm-to-gguf.py "$services/smollm"
fi
# The local embedder's tests download their model themselves.
export LONGREIN_TEST_MODELS=1
