"""Converts a Hugging Face Whisper model for CTranslate2, whose own converter needs torch."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from safetensors.numpy import load_file

from sureloop_platform.model_cache import ModelUnavailable


def convert(files: dict[str, Path], folder: Path) -> None:
    config = json.loads(files["config.json"].read_bytes())
    if config.get("model_type") != "whisper":
        raise ModelUnavailable(
            "SURELOOP_ASR_MODEL is not a Whisper model. Name one such as openai/whisper-small."
        )
    tokens = _vocabulary(json.loads(files["tokenizer.json"].read_bytes()), config["vocab_size"])
    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    _Weights(load_file(files["model.safetensors"])).fill(spec)
    spec.register_vocabulary(tokens)
    spec.config.suppress_ids = config.get("suppress_tokens") or []
    spec.config.suppress_ids_begin = config.get("begin_suppress_tokens") or []
    spec.config.lang_ids = [i for i, token in enumerate(tokens) if re.fullmatch(r"<\|[a-z]{2,3}\|>", token)]
    spec.config.alignment_heads = []
    spec.validate()
    spec.optimize(quantization="int8")
    folder.mkdir()
    spec.save(str(folder))
    shutil.copyfile(files["tokenizer.json"], folder / "tokenizer.json")
    (folder / "preprocessor_config.json").write_text(json.dumps({"feature_size": config["num_mel_bins"]}))


def _vocabulary(tokenizer: dict[str, Any], size: int) -> list[str]:
    by_id = {index: token for token, index in tokenizer["model"]["vocab"].items()}
    by_id |= {added["id"]: added["content"] for added in tokenizer["added_tokens"]}
    tokens = [by_id[index] for index in range(min(size, len(by_id)))]
    # Older tokenizers leave out the timestamps.
    return tokens + [f"<|{step * 0.02:.2f}|>" for step in range(size - len(tokens))]


class _Weights:
    def __init__(self, tensors: dict[str, Any]) -> None:
        self._tensors = {name.removeprefix("model."): tensor for name, tensor in tensors.items()}

    def fill(self, spec: Any) -> None:
        self._linear(spec.encoder.conv1, "encoder.conv1")
        self._linear(spec.encoder.conv2, "encoder.conv2")
        spec.decoder.embeddings.weight = self._get("decoder.embed_tokens.weight")
        tied = "proj_out.weight" not in self._tensors
        spec.decoder.projection.weight = self._get(
            "decoder.embed_tokens.weight" if tied else "proj_out.weight"
        )
        for name, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
            stack.position_encodings.encodings = self._get(f"{name}.embed_positions.weight")
            self._norm(stack.layer_norm, f"{name}.layer_norm")
            for index, layer in enumerate(stack.layer):
                at = f"{name}.layers.{index}"
                self._attention(layer.self_attention, f"{at}.self_attn", ("q", "k", "v"))
                if name == "decoder":
                    self._attention(layer.attention, f"{at}.encoder_attn", ("q",), ("k", "v"))
                self._norm(layer.ffn.layer_norm, f"{at}.final_layer_norm")
                self._linear(layer.ffn.linear_0, f"{at}.fc1")
                self._linear(layer.ffn.linear_1, f"{at}.fc2")

    def _attention(self, spec: Any, at: str, *fused: tuple[str, ...]) -> None:
        self._norm(spec.layer_norm, f"{at}_layer_norm")
        for linear, parts in zip(spec.linear, (*fused, ("out",)), strict=True):
            self._linear(linear, *(f"{at}.{part}_proj" for part in parts))

    def _linear(self, spec: Any, *names: str) -> None:
        weights = [self._get(f"{name}.weight") for name in names]
        # Whisper's key projections have no bias.
        biases = [
            self._get(f"{name}.bias")
            if f"{name}.bias" in self._tensors
            else np.zeros(len(weight), np.float32)
            for name, weight in zip(names, weights, strict=True)
        ]
        spec.weight, spec.bias = np.concatenate(weights), np.concatenate(biases)

    def _norm(self, spec: Any, name: str) -> None:
        spec.gamma, spec.beta = self._get(f"{name}.weight"), self._get(f"{name}.bias")

    def _get(self, name: str) -> Any:
        return self._tensors[name].astype(np.float32, copy=False)
