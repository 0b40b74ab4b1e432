"""The base model, on the hub or in a folder: its weights, its tokeniser and its limits."""

import hashlib
import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import huggingface_hub
import peft
import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from csi_theory.errors import InputError
from csi_theory.learners.replies import CUT_OFF, UNREADABLE, Reply
from csi_theory.store.storage import digest
from neural.hardware import Hardware

MODEL_FILES = (".json", ".safetensors", ".bin", ".model", ".txt", ".jinja", ".py")
NO_LIMIT = 10**9  # a tokeniser that knows of none gives a larger number
NARROWEST_IN_BF16 = 256  # on a CPU, a narrower model loses more in casts than it gains
TODAY = re.compile(r"""strftime_now\(\s*["'](.*?)["']\s*\)""")  # in a chat template

Tokens = list[int]


class BaseModel:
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
            with self.reporting("is not a folder, and cannot be downloaded"):
                file = huggingface_hub.hf_hub_download(
                    name, "config.json", revision=revision or None
                )
            self.revision = self._options["revision"] = Path(file).parent.name  # the commit
        self.arguments = self.name, self.revision, trust_remote_code  # that name this very model

    @cached_property
    def config(self) -> Any:
        with self.reporting():
            config = AutoConfig.from_pretrained(self.name, **self._options)
        if config.is_encoder_decoder:
            writes = type(config) in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
        elif type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING:
            # BERT and its like load as causal models too, and then see the tokens to come.
            writes = getattr(config, "is_decoder", False)
        else:
            writes = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        if not (writes or hasattr(config, "auto_map")):
            raise InputError(
                f"{self.name} is a {config.model_type} model, which does not turn text into text;"
                " choose a causal or an encoder-decoder language model"
            )
        return config

    @cached_property
    def tokenizer(self) -> Any:
        with self.reporting():
            tokenizer = AutoTokenizer.from_pretrained(self.name, **self._options)
            if tokenizer.chat_template:  # a prompt must not change from day to day
                tokenizer.chat_template = TODAY.sub(_fixed_date, tokenizer.get_chat_template())
        if tokenizer.eos_token_id is None or tokenizer.eos_token_id >= self.vocabulary:
            raise InputError(
                f"{self.name} has no eos_token with an embedding, to end an answer with"
            )
        return tokenizer

    @cached_property
    def vocabulary(self) -> int:
        """How many tokens have embeddings. A tokeniser may have gained more since."""
        return self._stated("vocab_size") or NO_LIMIT

    @property
    def end(self) -> int:
        return int(self.tokenizer.eos_token_id)

    @property
    def causal(self) -> bool:
        return not self.config.is_encoder_decoder

    @cached_property
    def context(self) -> int:
        """The most tokens in one sequence."""
        stated = max(self._stated("max_position_embeddings"), self._stated("n_positions"))
        return stated or int(min(self.tokenizer.model_max_length, NO_LIMIT))

    def _stated(self, key: str) -> int:
        """A size in the decoder's config, or 0 if it states none."""
        return max(getattr(self.config.get_text_config(decoder=True), key, 0) or 0, 0)

    def with_bf16(self, hardware: Hardware) -> Hardware:
        """`hardware`, in bf16 if it is a CPU with instructions for that and this model gains."""
        if hardware.device.type == "cpu" and self._stated("hidden_size") >= NARROWEST_IN_BF16:
            return replace(hardware, bf16=torch.cpu._is_avx512_bf16_supported())
        return hardware

    def model(self, dtype: torch.dtype, random_weights: bool = False, adapter: bool = True) -> Any:
        """A LoRA adapter that lies beside the weights is merged into them, if `adapter`."""
        auto: Any = AutoModelForCausalLM if self.causal else AutoModelForSeq2SeqLM
        with self.reporting():
            if random_weights:
                trust = self._options["trust_remote_code"]
                model = auto.from_config(self.config, dtype=dtype, trust_remote_code=trust)
                model.tie_weights()  # early releases of transformers 5 leave this out
                return model
            model, report = auto.from_pretrained(
                self.name, dtype=dtype, output_loading_info=True, **self._options
            )
            if hasattr(model, "peft_config"):
                model = self._without_adapter(model, merge=adapter)
        if missing := sorted(report["missing_keys"]):  # they would be drawn anew at each load
            raise InputError(f"{self.name} lacks weights that it needs, such as {missing[0]}")
        return model

    def _without_adapter(self, model: Any, merge: bool) -> Any:
        """Transformers loads an adapter, but cannot merge it, and would save nothing else."""
        revision = self._options.get("revision")
        adapted: Any = peft.PeftModel.from_pretrained(model, self.name, revision=revision)
        weights = (adapted.merge_and_unload() if merge else adapted.unload()).state_dict()
        options = {"config": model.config, "generation_config": model.generation_config}
        return type(model).from_pretrained(None, state_dict=weights, dtype=model.dtype, **options)

    def make_greedy(self, model: Any, ends: int | list[int]) -> None:
        """Drop whatever sampling and penalties the model comes with."""
        pad = self.tokenizer.pad_token_id
        if pad is None or pad >= self.vocabulary:
            pad = self.end
        start = model.generation_config.decoder_start_token_id
        if start is None and not self.causal:  # as transformers chooses it
            bos = model.generation_config.bos_token_id
            start = pad if bos is None else bos
        model.generation_config = transformers.GenerationConfig(
            eos_token_id=ends, pad_token_id=pad, decoder_start_token_id=start, use_cache=True
        )

    def encode(self, text: str, special: bool = False) -> Tokens:
        tokens: Tokens = self.tokenizer.encode(text, add_special_tokens=special, verbose=False)
        if max(tokens, default=0) >= self.vocabulary:
            token = self.tokenizer.convert_ids_to_tokens(max(tokens))
            raise InputError(
                f"{self.name} has no embedding for the token {token!r} in {text!r:.60};"
                " call resize_token_embeddings on the model and save it again"
            )
        return tokens

    def decode(self, tokens: Tokens, special: bool = False) -> str:
        options = {"skip_special_tokens": not special, "clean_up_tokenization_spaces": False}
        return str(self.tokenizer.decode(tokens, **options))

    def encode_prompt(self, prompt: str, chat: bool) -> Tokens:
        """A chat template writes its own special tokens."""
        return self.encode(self.in_chat(prompt)) if chat else self.encode(prompt, special=True)

    def in_chat(self, prompt: str) -> str:
        turn, options = {"role": "user", "content": prompt}, {"add_generation_prompt": True}
        return str(self.tokenizer.apply_chat_template([turn], tokenize=False, **options))

    def read(self, generated: Tokens, ends: Sequence[int]) -> Reply:
        """The text up to the first of `ends`. A token that is not text makes it unreadable."""
        tokens = list(takewhile(lambda token: token not in ends, generated))
        known = [token for token in tokens if token < len(self.tokenizer)]
        text = self.decode(known, special=True)
        failure = ""
        if len(tokens) == len(generated):
            failure = CUT_OFF
        elif known != tokens or text != self.decode(known):
            failure = UNREADABLE
        return Reply(text, failure, reply_tokens=len(tokens))

    def room(self, prompt: Tokens) -> int:
        """For the answer. An encoder-decoder gives it a context of its own."""
        return self.context - len(prompt) if self.causal else self.context

    def require_room(self, problem: str, prompt: Tokens, answer: int, about: str = "") -> None:
        if len(prompt) > self.context or answer > self.room(prompt):
            raise InputError(
                f"the problem {problem!r:.60} takes {len(prompt):,} tokens and its answer"
                f" {about}{answer:,}, but the model's context holds {self.context:,}"
                f" {'for both' if self.causal else 'for each'}"
            )

    @contextmanager
    def reporting(self, failure: str = "cannot be loaded") -> Iterator[None]:
        """Turn what the libraries raise into one line."""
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
    level, bars = logging.root.manager.disable, transformers.logging.is_progress_bar_enabled()
    logging.disable(logging.WARNING)
    transformers.logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)
        if bars:
            transformers.logging.enable_progress_bar()


def _fixed_date(call: re.Match[str]) -> str:
    return repr(datetime(2024, 7, 26).strftime(call[1]))  # Llama's own default


def _digest(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder} is not a model's folder: it has no config.json")
    lines = []
    for file in sorted(folder.iterdir()):
        if file.suffix in MODEL_FILES and file.is_file() and not file.name.startswith("."):
            with file.open("rb") as stream:
                lines.append(f"{hashlib.file_digest(stream, 'sha256').hexdigest()}  {file.name}\n")
    return digest("".join(lines).encode())
