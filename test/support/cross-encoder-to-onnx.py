"""Writes FOLDER/onnx/model.onnx from the safetensors of a BERT cross-encoder, for a hub mirror that has no ONNX."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

folder = Path(sys.argv[1])
config = json.loads((folder / "config.json").read_text())
weights = load_file(folder / "model.safetensors")
width, heads = config["hidden_size"], config["num_attention_heads"]
nodes, constants = [], []


def constant(value, dtype=np.float32):
    constants.append(numpy_helper.from_array(np.array(value, dtype), f"c{len(constants)}"))
    return constants[-1].name


def op(kind, *inputs, **attributes):
    nodes.append(helper.make_node(kind, inputs, [f"n{len(nodes)}"], **attributes))
    return nodes[-1].output[0]


def whole(value):
    return constant(value, np.int64)


def dense(x, name):
    return op("Add", op("MatMul", x, constant(weights[f"{name}.weight"].T)), constant(weights[f"{name}.bias"]))


def norm(x, name):
    scale, bias = (constant(weights[f"{name}.LayerNorm.{part}"]) for part in ("weight", "bias"))
    return op("LayerNormalization", x, scale, bias, epsilon=config["layer_norm_eps"])


def embed(kind, ids):
    return op("Gather", constant(weights[f"bert.embeddings.{kind}_embeddings.weight"]), ids)


def by_head(x, name, order):
    return op("Transpose", op("Reshape", dense(x, name), whole([0, 0, heads, width // heads])), perm=order)


positions = op("Range", whole(0), op("Gather", op("Shape", "input_ids"), whole(1)), whole(1))
x = op("Sum", embed("word", "input_ids"), embed("token_type", "token_type_ids"), embed("position", positions))
x = norm(x, "bert.embeddings")
mask = op("Cast", op("Unsqueeze", "attention_mask", whole([1, 2])), to=TensorProto.FLOAT)
mask = op("Mul", op("Sub", mask, constant(1)), constant(1e9))
for number in range(config["num_hidden_layers"]):
    layer = f"bert.encoder.layer.{number}"
    query, value = (by_head(x, f"{layer}.attention.self.{part}", [0, 2, 1, 3]) for part in ("query", "value"))
    scores = op("MatMul", query, by_head(x, f"{layer}.attention.self.key", [0, 2, 3, 1]))
    shares = op("Softmax", op("Add", op("Div", scores, constant((width // heads) ** 0.5)), mask))
    seen = op("Reshape", op("Transpose", op("MatMul", shares, value), perm=[0, 2, 1, 3]), whole([0, 0, width]))
    x = norm(op("Add", x, dense(seen, f"{layer}.attention.output.dense")), f"{layer}.attention.output")
    inner = op("Gelu", dense(x, f"{layer}.intermediate.dense"))
    x = norm(op("Add", x, dense(inner, f"{layer}.output.dense")), f"{layer}.output")
pooled = op("Tanh", dense(op("Gather", x, whole(0), axis=1), "bert.pooler.dense"))
nodes.append(helper.make_node("Identity", [dense(pooled, "classifier")], ["logits"]))

inputs = [
    helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "tokens"])
    for name in ("input_ids", "attention_mask", "token_type_ids")
]
logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 1])
graph = helper.make_graph(nodes, "cross-encoder", inputs, [logits], constants)
(folder / "onnx").mkdir(exist_ok=True)
onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9), folder / "onnx/model.onnx")
