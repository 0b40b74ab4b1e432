"""The base model, on the hub or in a folder: finding it, pinning it, and loading its pieces."""

import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from csi_theory.errors import InputError
from csi_theory.store.storage import digest

MODEL_FILES = (".json", ".safetensors", ".bin", ".model", ".txt", ".jinja", ".py")
NO_LIMIT = 10**9  # a tokeniser that knows of none gives a larger number


class Base:
    """`name` is a folder if there is one, and then `revision` is the SHA-256 of its files."""

    def __init__(self, name: str, revision: str, trust_remote_code: bool) -> None:
        self._options: dict[str, Any] = {"trust_remote_code": trust_remote_code}
        folder = Path(name).expanduser()
        if name and folder.is_dir():
            self.name, self.revision = str(folder.resolve()), _digest(folder)
            if revision not in ("", self.revision):
                raise InputError(
                    f"the files in {self.name} are not those of pretrained.revision {revision:.12};"
                    " a run stores only what it trained, so it needs its base model unchanged"
                )
        elif not name:
            raise InputError("hf: needs a model's name or folder, as in hf:google-t5/t5-small")
        elif folder.is_absolute() or folder.exists() or name.startswith("."):
            raise InputError(
                f"the base model's folder {folder} is not there; if it has moved since a run began,"
                " put it back or leave a link in its place"
            )
        else:
            self.name = name
            with self._loading("is not a folder, and cannot be downloaded"):
                file = huggingface_hub.hf_hub_download(
                    name, "config.json", revision=revision or None
                )
            self.revision = self._options["revision"] = Path(file).parent.name  # the commit

    @cached_property
    def config(self) -> Any:
        with self._loading():
            config = AutoConfig.from_pretrained(self.name, **self._options)
        if config.is_encoder_decoder:
            writes = type(config) in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
        else:  # BERT and its like load as causal models too, and then see the tokens to come
            masked = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
            writes = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
            writes &= not masked or getattr(config, "is_decoder", False)
        if not (writes or hasattr(config, "auto_map")):
            raise InputError(
                f"{self.name} is a {config.model_type} model, which does not turn text into text;"
                " choose a causal or an encoder-decoder language model"
            )
        return config

    @cached_property
    def tokenizer(self) -> Any:
        with self._loading():
            tokenizer = AutoTokenizer.from_pretrained(self.name, **self._options)
        if tokenizer.eos_token_id is None:
            raise InputError(f"the tokeniser of {self.name} has no eos_token to end an answer with")
        return tokenizer

    @property
    def chats(self) -> bool:
        return bool(self.tokenizer.chat_template) and not self.config.is_encoder_decoder

    @cached_property
    def context(self) -> int:
        """The most tokens in one sequence."""
        config = self.config.get_text_config(decoder=True)
        stated = (
            getattr(config, key, 0) or 0 for key in ("max_position_embeddings", "n_positions")
        )
        return int(max(0, *stated) or min(self.tokenizer.model_max_length, NO_LIMIT))

    def model(self, dtype: torch.dtype, random_weights: bool = False) -> Any:
        auto: Any = (
            AutoModelForSeq2SeqLM if self.config.is_encoder_decoder else AutoModelForCausalLM
        )
        with self._loading():
            if random_weights:
                trust = self._options["trust_remote_code"]
                model = auto.from_config(self.config, dtype=dtype, trust_remote_code=trust)
                model.tie_weights()  # early releases of transformers 5 leave this out
                return model
            model, report = auto.from_pretrained(
                self.name, dtype=dtype, output_loading_info=True, **self._options
            )
        if missing := sorted(report["missing_keys"]):  # they would be drawn anew at each load
            raise InputError(f"{self.name} lacks weights that it needs, such as {missing[0]}")
        return model

    @contextmanager
    def _loading(self, failure: str = "cannot be loaded") -> Iterator[None]:
        try:
            with quiet():
                yield
        except (InputError, MemoryError):
            raise
        except Exception as error:  # each library and file format has exceptions of its own
            if "trust_remote_code" in str(error):
                raise InputError(
                    f"{self.name} comes with code of its own; if you have read it and trust it,"
                    " pass --trust-remote-code"
                ) from None
            reason = " ".join(str(error).split()) or type(error).__name__
            raise InputError(f"the model {self.name} {failure}: {reason:.250}") from None


@contextmanager
def quiet() -> Iterator[None]:
    """Without the libraries' progress bars and advice, which a user of csi cannot act on."""
    logs: list[Any] = [transformers.logging, huggingface_hub.logging]
    levels, bars = [log.get_verbosity() for log in logs], logs[0].is_progress_bar_enabled()
    for log in logs:
        log.set_verbosity_error()
    logs[0].disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for log, level in zip(logs, levels, strict=True):
            log.set_verbosity(level)
        if bars:
            logs[0].enable_progress_bar()


def _digest(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder} is not a model's folder: it has no config.json")
    lines = []
    for file in sorted(folder.iterdir()):
        if file.suffix in MODEL_FILES and file.is_file() and not file.name.startswith("."):
            with file.open("rb") as stream:
                lines.append(f"{hashlib.file_digest(stream, 'sha256').hexdigest()}  {file.name}\n")
    return digest("".join(lines).encode())
