"""Finds or fetches a Whisper model, and runs it. Only the child process imports this."""

import hashlib
import re
from pathlib import Path
from typing import Any

import numpy as np
from faster_whisper import WhisperModel

from sureloop_asr.whisper import Purpose
from sureloop_asr.whisper.convert import convert
from sureloop_asr.words import language_of, subtags
from sureloop_platform.model_cache import ModelUnavailable, Tell
from sureloop_platform.model_cache.download import FILES
from sureloop_platform.model_cache.machine import cache_folder, default_threads
from sureloop_platform.model_cache.store import Recipe, ensure_cached
from sureloop_platform.speech import SAMPLE_RATE

_WINDOW_SECONDS = 30
# Held to the wrong language, Whisper invents words in it, and a hint is often just the user's locale.
# So detection overrules a hint when it is this sure, on a clip this long.
_SURE, _SURE_SECONDS = 0.9, 1.5
# Whisper has one code for Chinese, and writes in either script unless it has a line to continue.
_SIMPLIFIED, _TRADITIONAL = "以下是普通话的句子。", "以下是普通話的句子。"


def obtain(name: str, tell: Tell) -> Path:
    """The folder of the model in CTranslate2's format. `name` is a folder or a Hugging Face repository."""
    folder = Path(name).expanduser()
    source: str | Path
    if (folder / "model.bin").is_file() and (folder / "tokenizer.json").is_file():
        return folder
    if all((folder / file).is_file() for file in FILES):
        weights = (folder / "model.safetensors").stat()
        version = f"{folder.resolve()} {weights.st_size} {weights.st_mtime_ns}"
        source, stem = folder, f"whisper-{hashlib.sha256(version.encode()).hexdigest()[:16]}"
    elif re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) and not folder.is_dir():
        source, stem = name, name.replace("/", "--")
    else:
        raise ModelUnavailable(
            f"SURELOOP_ASR_MODEL is {name}, which is neither a repository such as openai/whisper-small nor a "
            "folder with tokenizer.json, config.json and either model.safetensors or model.bin."
        )
    target = cache_folder() / "models" / f"{stem}.int8.ct2"
    ensure_cached(Recipe("speech model", source, convert, "8-bit weights"), target, tell)
    return target


class _Model(WhisperModel):  # type: ignore[misc]
    # Whisper pads every clip to 30 seconds, and nearly all of a short clip's time goes on the padding.
    window_seconds = _WINDOW_SECONDS
    # Detecting a clip's language and transcribing it start with this same costly step.
    _last: tuple[Any, Any] = (None, None)

    def encode(self, features: Any) -> Any:
        features = features[..., : self.window_seconds * self.frames_per_second]
        if not np.array_equal(features, self._last[0]):
            self._last = features, super().encode(features)
        return self._last[1]


class Whisper:
    def __init__(self, folder: Path) -> None:
        try:
            self._model = _Model(str(folder), "cpu", compute_type="int8", cpu_threads=default_threads())
        except Exception as error:
            raise ModelUnavailable(
                f"The speech model in {folder} cannot be loaded: {error}. Delete or replace that folder."
            ) from error

    def transcribe(self, pcm: bytes, tag: str | None, purpose: Purpose) -> list[tuple[str, float, float]]:
        """Up to 30 seconds of speech, as (text, start, end)."""
        audio = np.frombuffer(pcm, "<i2").astype(np.float32) / 32768
        seconds = len(audio) / SAMPLE_RATE
        # It was trained on whole windows, so only text that will be replaced takes this short cut.
        short = min(_WINDOW_SECONDS, max(10, int(seconds) + 5))
        self._model.window_seconds = short if purpose == "draft" else _WINDOW_SECONDS
        language = self._language(audio, language_of(tag))
        traditional = "hans" not in subtags(tag) and {"hant", "tw", "hk", "mo"} & set(subtags(tag))
        segments, _ = self._model.transcribe(
            audio,
            language=language,
            initial_prompt=(_TRADITIONAL if traditional else _SIMPLIFIED) if language == "zh" else None,
            beam_size=1,
            best_of=1,
            # The higher ones are tried only when the text has fallen into a loop.
            temperature=(0, 0.4, 0.8),
            log_prob_threshold=None,
            no_speech_threshold=None,
            max_new_tokens=min(400, 24 + round(20 * seconds)),
            condition_on_previous_text=False,
            without_timestamps=purpose != "file",
        )
        return [
            (_without_prompt(segment.text), segment.start, min(segment.end, seconds))
            for segment in segments
            # OpenAI's own test for words that were not there.
            if segment.start < seconds and not (segment.no_speech_prob > 0.6 and segment.avg_logprob < -1)
        ]

    def _language(self, audio: Any, hint: str) -> str:
        if not self._model.model.is_multilingual:
            return "en"
        # Without the last frame, as `transcribe` has them.
        features = self._model.feature_extractor(audio)[..., :-1]
        detected, chance, known = self._model.detect_language(features=features)
        hint = {"jv": "jw"}.get(hint, hint)
        sure = chance >= _SURE and len(audio) >= _SURE_SECONDS * SAMPLE_RATE
        return hint if hint in dict(known) and not sure else str(detected)


def _without_prompt(text: str) -> str:
    """Given little to hear, Whisper may repeat its prompt."""
    return text.replace(_SIMPLIFIED, "").replace(_TRADITIONAL, "").strip()
