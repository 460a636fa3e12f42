"""Turns the safetensors of SmolLM2 or SmolLM3, in the folder given, into the model.gguf that llama.cpp and Ollama read.

A second argument names the type of the weights, such as Q8_0. The default is F16.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np

folder = Path(sys.argv[1])
weight_type = gguf.GGMLQuantizationType[sys.argv[2] if len(sys.argv) > 2 else "F16"]
config, tokenizer, chat = (
    json.loads((folder / f"{name}.json").read_text()) for name in ("config", "tokenizer", "tokenizer_config")
)
heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

out = gguf.GGUFWriter(folder / "model.gguf", config["model_type"])
out.add_context_length(config["max_position_embeddings"])
out.add_embedding_length(config["hidden_size"])
out.add_feed_forward_length(config["intermediate_size"])
out.add_block_count(config["num_hidden_layers"])
out.add_head_count(heads["q_proj"])
out.add_head_count_kv(heads["k_proj"])
out.add_rope_freq_base(config["rope_theta"])
out.add_layer_norm_rms_eps(config["rms_norm_eps"])

vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
tokens = sorted(vocabulary, key=vocabulary.get)
# A server leaves control tokens out of the text, so <tool_call>, which is added but not special, must not be one.
added = {
    token["content"]: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    for token in tokenizer["added_tokens"]
}
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre({"llama": "smollm", "smollm3": "smaug-bpe"}[config["model_type"]])
out.add_token_list(tokens)
out.add_token_types([added.get(token, gguf.TokenType.NORMAL) for token in tokens])
out.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]])
out.add_bos_token_id(config["bos_token_id"])
out.add_eos_token_id(config["eos_token_id"])
out.add_add_bos_token(False)
if "chat_template" in chat:
    out.add_chat_template(chat["chat_template"])


def read_tensors(path):
    file = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(file[:8], "little")
    for name, entry in json.loads(bytes(file[8:start])).items():
        if name != "__metadata__":
            begin, end = entry["data_offsets"]
            # A bfloat16 is the upper half of a float32.
            bits = np.frombuffer(file[start + begin : start + end], np.uint16).astype(np.uint32) << 16
            yield name, bits.view(np.float32).reshape(entry["shape"])


names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for path in sorted(folder.glob("*.safetensors")):
    for name, weights in read_tensors(path):
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring pairs, and the original the two halves of a head.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        stored = weight_type if weights.ndim > 1 else gguf.GGMLQuantizationType.F32
        out.add_tensor(names.get_name(name, (".weight",)), gguf.quantize(weights, stored), raw_dtype=stored)

out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()
