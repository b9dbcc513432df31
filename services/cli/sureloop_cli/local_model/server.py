"""Serves a GGUF file on loopback with llama.cpp's OpenAI-compatible server."""

import threading
from pathlib import Path
from typing import Any

import httpx2
import xllamacpp  # type: ignore[import-untyped]

from sureloop_cli.local_model.protocol import Job, SetupError, Status, Tell
from sureloop_cli.local_model.sizes import OWN_FILE_CONTEXT_TOKENS, SMOLLM_CONTEXT_TOKENS, SMOLLM_REPLY_TOKENS

CHAT_TEMPLATE = Path(__file__).with_name("chat_template.jinja")
SAVED_PROMPTS_MIB = 512


def serve(job: Job, tell: Tell) -> None:
    """Never returns: the server lives as long as the process."""
    gguf = Path(job.gguf)
    if job.repository:
        remedy = "Delete the file and restart Sureloop to download it again."
    else:
        remedy = "Set SURELOOP_LOCAL_MODEL_FILE to a chat model's GGUF file, or unset it."
    _check_file(gguf, remedy)
    tell(Status("preparing", f"Loading the local model from {gguf}."))
    try:
        server = xllamacpp.Server(_parameters(job))
    except RuntimeError as error:
        raise SetupError(f"The local model's file, {gguf}, could not be loaded. {remedy}") from error
    address = server.listening_address
    headers = {"Authorization": f"Bearer {job.api_key}"}
    # Without trust_env, a proxy in the environment would be asked for our own loopback address.
    with httpx2.Client(base_url=address, headers=headers, timeout=None, trust_env=False) as client:
        if job.warm_up:
            _warm_up(client, job.warm_up, tell)
    tell(Status("ready", "The local model is ready.", base_url=f"{address}/v1"))
    threading.Event().wait()


def _check_file(gguf: Path, remedy: str) -> None:
    try:
        with gguf.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise SetupError(
            f"The local model's file, {gguf}, cannot be read: {error.strerror}. {remedy}"
        ) from error
    if magic != b"GGUF":
        raise SetupError(f"The local model's file, {gguf}, is not a GGUF file. {remedy}")


def _parameters(job: Job) -> Any:
    parameters = xllamacpp.CommonParams()
    parameters.model.path = job.gguf
    # llama.cpp repacks the weights for the CPU, so mapping the file would hold them in memory twice.
    parameters.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
    parameters.hostnames = ["127.0.0.1"]
    parameters.port = 0
    parameters.api_keys = [job.api_key]
    parameters.ui = False
    parameters.offline = True
    parameters.cpuparams.n_threads = parameters.cpuparams_batch.n_threads = job.threads
    # On a CPU, flash attention is the slower kind.
    parameters.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    parameters.sampling.temp = 0
    # Requests take turns in one slot, so each finds the shared prefix already computed.
    parameters.n_parallel = 1
    parameters.cache_ram_mib = SAVED_PROMPTS_MIB
    parameters.use_jinja = True
    parameters.n_ctx = OWN_FILE_CONTEXT_TOKENS
    if job.repository:
        parameters.n_ctx = SMOLLM_CONTEXT_TOKENS
        parameters.n_predict = SMOLLM_REPLY_TOKENS
        parameters.chat_template = CHAT_TEMPLATE.read_text(encoding="utf-8")
    return parameters


def _warm_up(client: httpx2.Client, body: dict[str, Any], tell: Tell) -> None:
    tell(Status("preparing", "Warming up the local model."))
    response = client.post("/v1/chat/completions", json=body | {"max_tokens": 1, "stream": False})
    if response.is_error:
        # Only the first reply's speed depends on it.
        tell(Status("preparing", f"The local model's warm-up was refused: {response.text}"))
