#!/usr/bin/env bash
# Serves SmolLM3-3B as ollama/smollm3 until it is stopped, for a machine with no Ollama or no way to Ollama's registry.
# The first start installs Ollama from conda-forge and converts the weights from Hugging Face. That needs micromamba,
# Python 3 and 10 GB of disk, of which 3.3 GB stay. THREADS=1 suits a machine whose cores are busy.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
home=${LONGREIN_SERVICES:-/tmp/longrein-services}/ollama
weights=$home/weights
ollama=$home/env/bin/ollama
export OLLAMA_MODELS=$home/models OLLAMA_NO_CLOUD=1 OLLAMA_KEEP_ALIVE=1h

[ -x "$ollama" ] || micromamba create -y -q -p "$home/env" -c conda-forge 'ollama=*=cpu*'
if "$ollama" list &>/dev/null; then
  echo "An Ollama is already running. Name one of its models in LONGREIN_MODEL, or set OLLAMA_HOST to a free port." >&2
  exit 1
fi

if [ ! -f "$home/model.gguf" ]; then
  echo "Downloading and converting SmolLM3-3B, which takes a few minutes."
  for file in config.json tokenizer.json tokenizer_config.json model-0000{1,2}-of-00002.safetensors; do
    curl -fsSL --create-dirs -o "$weights/$file" "https://huggingface.co/HuggingFaceTB/SmolLM3-3B/resolve/main/$file"
  done
  python3 -m venv "$weights/venv"
  "$weights/venv/bin/pip" install -q gguf numpy
  "$weights/venv/bin/python" "$here/../support/smollm-to-gguf.py" "$weights" Q8_0
  mv "$weights/model.gguf" "$home"
  rm -r "$weights"
fi

"$ollama" serve &>"$home/serve.log" &
server=$!
trap 'kill $server 2>/dev/null' EXIT
until "$ollama" list &>/dev/null; do
  kill -0 $server 2>/dev/null || { cat "$home/serve.log" >&2; exit 1; }
  sleep 1
done

# Ollama keeps a file under its digest, and copies none that it finds there.
mkdir -p "$OLLAMA_MODELS/blobs"
ln -f "$home/model.gguf" "$OLLAMA_MODELS/blobs/sha256-$(openssl dgst -sha256 -r "$home/model.gguf" | cut -c-64)"
{ cat "$here/Modelfile"; echo "PARAMETER num_thread ${THREADS:-0}"; } >"$home/Modelfile"
"$ollama" create smollm3 -f "$home/Modelfile" &>"$home/create.log" || { cat "$home/create.log" >&2; exit 1; }

echo "Ready. In another terminal, run: LONGREIN_MODEL=ollama/smollm3 npm run test:live"
wait $server
