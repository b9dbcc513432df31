"""Converts a SmolLM2 checkpoint to a 4-bit GGUF file, without torch."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy the checkpoint's bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Q4_0 = gguf.GGMLQuantizationType.Q4_0
Q8_0 = gguf.GGMLQuantizationType.Q8_0
ROWS_AT_ONCE = 2048


def convert(source: Mapping[str, Path], target: Path) -> None:
    config = json.loads(source["config.json"].read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    _add_shape(writer, config)
    _add_tokenizer(writer, config, json.loads(source["tokenizer.json"].read_bytes()))
    _add_weights(writer, config, source["model.safetensors"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    # On disk before it is renamed, or a power cut could leave half a model under the final name.
    with target.open("r+b") as file:
        os.fsync(file.fileno())


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(float(config["rope_theta"]))
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_weights(writer: gguf.GGUFWriter, config: dict[str, Any], checkpoint: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safe_open(checkpoint, framework="numpy") as tensors:
        keys = tensors.keys()
    for key in keys:
        # Opened afresh for each tensor, so that the checkpoint is never all mapped into memory.
        with safe_open(checkpoint, framework="numpy") as tensors:
            weights = tensors.get_tensor(key)
        name = names[key.removesuffix(".weight")] + ".weight"
        if weights.ndim == 1:
            writer.add_tensor(name, weights.astype(np.float32))
            continue
        if ".q_proj." in key:
            weights = _interleave_rotary_halves(weights, config["num_attention_heads"])
        elif ".k_proj." in key:
            weights = _interleave_rotary_halves(weights, config["num_key_value_heads"])
        # The embeddings also choose each output token, so they keep more precision.
        kind = Q8_0 if name == "token_embd.weight" else Q4_0
        writer.add_tensor(name, _quantize(weights, kind), raw_dtype=kind)


def _interleave_rotary_halves(weights: NDArray[Any], heads: int) -> NDArray[Any]:
    """The checkpoint pairs each row with one half a head away; llama.cpp pairs neighbours."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def _quantize(weights: NDArray[Any], kind: gguf.GGMLQuantizationType) -> NDArray[Any]:
    slices = (weights[row : row + ROWS_AT_ONCE] for row in range(0, len(weights), ROWS_AT_ONCE))
    return np.concatenate([gguf.quantize(rows.astype(np.float32), kind) for rows in slices])
