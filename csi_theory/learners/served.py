"""A language model behind a server that speaks OpenAI's chat API."""

import os
import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import openai

from csi_theory.config.teaching import Teaching
from csi_theory.errors import InputError, RunError
from csi_theory.learners.protocol import Machine
from csi_theory.learners.replies import CUT_OFF, REFUSED, UNREADABLE, Reply, excerpt
from csi_theory.log import logger
from csi_theory.store.storage import digest

# In seconds: before each retry, the longest that a server may ask for, and the wait for a reply.
PAUSES = (0.5, 1, 2, 4, 8, 8, 8, 8, 8, 8)
LONGEST_PAUSE = 120
TIMEOUT = 600

FINISHED = ("stop", "eos", "eos_token", "stop_sequence")  # values of finish_reason
# Otherwise vLLM and llama.cpp apply whatever penalty the model comes with, even at temperature 0.
NO_PENALTY = {"repetition_penalty": 1.0, "repeat_penalty": 1.0}
# Errors that turn down one prompt, and not the request's settings.
REFUSAL = re.compile(
    "content_filter|invalid_prompt|context_length_exceeded|exceed_context_size_error"
    "|maximum context length|maximum model length|context length is only"
)
OUT_OF_TOKENS = "model output limit was reached"  # OpenAI, when thoughts use them all up

Settings = dict[str, Any]


class RequestError(Exception):
    """A server's error, whether it came with that status or in the body of a 200."""

    def __init__(self, status: int, words: str, pause: float = 0) -> None:
        super().__init__(f"status {status}: {words}" if status else words)
        self.status, self.pause = status, pause  # the status is 0 if no reply came

    @property
    def temporary(self) -> bool:
        if "insufficient_quota" in str(self):
            return False
        return self.status in (0, 408, 409, 429) or self.status >= 500


class ServedModel:
    """The address and the key come from the environment alone, so that no run stores them."""

    tries = 3

    def __init__(self, name: str, options: Teaching, machine: Machine) -> None:
        # The client would fall back on a hosted service, which must not get a user's data unasked.
        address = os.environ.get("OPENAI_BASE_URL", "").strip()
        if not address.lower().startswith(("http://", "https://")):
            raise InputError(
                "set OPENAI_BASE_URL to the whole address of the teacher's server, such as"
                " http://localhost:8000/v1 or https://api.openai.com/v1"
            )
        # Local servers need no key, but the client insists on one.
        self._key = os.environ.get("OPENAI_API_KEY", "").strip() or "no-key"
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("OPENAI_API_KEY holds a character that no key has; copy it again")
        timeout = openai.Timeout(TIMEOUT, connect=5)
        try:
            self._client = openai.OpenAI(
                base_url=address, api_key=self._key, max_retries=0, timeout=timeout
            )
        except Exception:  # the type depends on the client's HTTP library
            raise InputError("OPENAI_BASE_URL is not a valid address") from None
        self._address = self._client.base_url.copy_with(userinfo=b"", query=None)
        self._name, self._concurrency = name, options.concurrency
        self._settings: Settings = {"temperature": options.temperature, "extra_body": NO_PENALTY}
        if options.max_tokens:
            self._settings["max_tokens"] = options.max_tokens
        self.origin = _hash(str(self._address), name, options.max_tokens, options.temperature + 0.0)
        self._reached = False
        self._stopping = threading.Event()

    @cached_property
    def serving(self) -> str:
        """A hash of what the server lists under the name, or empty if it does not say. It is free.

        llama.cpp serves its one model under any name, and vLLM and Ollama let a name be reused.
        """
        client = self._client.with_options(timeout=10)
        try:
            models: list[Any] = [model.to_dict() for model in client.models.list().data]
            named = [each for each in models if each["id"] in (self._name, f"{self._name}:latest")]
            (model,) = named or models
            facts = [model["id"]]
            if model.get("owned_by") == "vllm":
                facts.append(model.get("root"))
            elif model.get("owned_by") == "llamacpp":
                facts.append((model.get("meta") or {}).get("size"))
                with suppress(openai.APIError):  # the id is the file's name without its folder
                    props: Any = client.get(str(self._address.join("../props")), cast_to=object)
                    facts.append(props.get("model_path"))
            elif ":" in model["id"]:  # Ollama's tag; other servers give the time of the request
                facts.append(model.get("created"))
        except (openai.APIError, ValueError, LookupError, TypeError, AttributeError):
            return ""
        return _hash(*facts)

    def ask(self, prompts: Sequence[str], keep: Callable[[str, Reply], None]) -> None:
        """Call `keep` with each prompt and its reply, as soon as the reply has come."""

        def ask_one(prompt: str) -> None:
            try:
                if not self._stopping.is_set():
                    keep(prompt, self._reply(prompt))
            except RequestError as error:
                self._stopping.set()
                raise self._explain(error, prompt) from None

        self._stopping.clear()
        if prompts and not self._reached:  # alone, so that a wrong address or key shows at once
            ask_one(prompts[0])
            prompts = prompts[1:]
        with ThreadPoolExecutor(self._concurrency) as pool:
            try:
                list(pool.map(ask_one, prompts))
            finally:
                self._stopping.set()  # the requests that are under way still keep their replies

    def _reply(self, prompt: str) -> Reply:
        settings, body = self._settings, None
        while body is None:
            try:
                body = self._post_with_retries(prompt, settings)
            except RequestError as error:
                if error.status not in (400, 413, 422):
                    raise
                if REFUSAL.search(str(error)):
                    return Reply(self._quote(error), REFUSED)
                if OUT_OF_TOKENS in str(error):
                    return Reply(self._quote(error), CUT_OFF)
                settings = _adapted(settings, error)
        self._adopt(settings, str(body.get("model") or self._name))
        reply = _read(body)._replace(model=self.serving + _hash(body.get("model")))
        if self._prompt_was_cut(prompt, reply, body):
            words = f"the server read only {reply.prompt_tokens:,} tokens; enlarge its context"
            return reply._replace(text=words, failure=REFUSED)
        return reply

    def _adopt(self, settings: Settings, model: str) -> None:
        """Keep the settings that the server took, and say how it departs from what was asked."""
        if "temperature" in self._settings and "temperature" not in settings:
            logger.warning(f"{self._name} rejects teaching.temperature, so it samples at its own")
        if not self._reached and not model.startswith(self._name):
            logger.warning(
                f"the server answers with the model {Path(model).name}, not {self._name}"
            )
        self._settings, self._reached = settings, True

    def _prompt_was_cut(self, prompt: str, reply: Reply, body: Any) -> bool:
        """Ollama cuts a long prompt unasked. If it did, a longer one counts as many tokens."""
        tokens = reply.prompt_tokens
        may_be_full = body.get("system_fingerprint") == "fp_ollama" and tokens >= 256
        too_few = tokens > 0 and len(prompt) > max(8 * tokens, 1000)
        if not (may_be_full or too_few):
            return False
        limit = (
            "max_completion_tokens" if "max_completion_tokens" in self._settings else "max_tokens"
        )
        longer = self._post_with_retries(prompt + " and so on" * 4, self._settings | {limit: 1})
        return _read(longer).prompt_tokens == tokens

    def _post_with_retries(self, prompt: str, settings: Settings) -> Any:
        """The client's own retries miss an error in a 200, and repeat a timeout ten times."""
        for pause in PAUSES:
            try:
                return self._post(prompt, settings)
            except RequestError as error:
                if not error.temporary or error.pause > LONGEST_PAUSE:
                    raise
                if self._stopping.wait(max(pause, error.pause)):
                    raise
        return self._post(prompt, settings)

    def _post(self, prompt: str, settings: Settings) -> Any:
        """The JSON of a chat completion."""
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self._name, messages=[{"role": "user", "content": prompt}], **settings
            ).http_response
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            raise self._no_reply(error.__cause__ or error) from None
        header = response.headers.get("retry-after", "")
        pause = float(header) if re.fullmatch(r"\d+(\.\d+)?", header) else 0
        if response.status_code != 200:
            raise RequestError(response.status_code, response.text, pause)
        try:
            body = response.json()
        except ValueError:
            body = None
        if isinstance(body, dict) and body.get("error"):
            code = str(body["error"].get("code")) if isinstance(body["error"], dict) else ""
            raise RequestError(int(code) if code.isdecimal() else 500, response.text, pause)
        if not isinstance(body, dict) or body.get("choices") is None:
            raise InputError(
                f"{self._address} did not send a chat completion; check OPENAI_BASE_URL, which"
                " usually ends in /v1"
            )
        return body

    def _no_reply(self, cause: BaseException) -> Exception:
        kind = type(cause).__name__  # the module depends on the client's HTTP library
        if kind in ("ConnectError", "ConnectTimeout") and not self._reached:
            return InputError(
                f"cannot connect to {self._address} ({self._quote(cause)}); start the server, or"
                " correct OPENAI_BASE_URL"
            )
        if kind == "ReadTimeout":
            self._stopping.set()
            return self._resumable(f"sent no reply in {TIMEOUT:,} seconds")
        return RequestError(0, str(cause))

    def _explain(self, error: RequestError, prompt: str) -> Exception:
        words = self._quote(error)
        if error.temporary and error.pause > LONGEST_PAUSE:
            return self._resumable(f"asks for a pause of {error.pause:,.0f} seconds ({words})")
        if error.temporary:
            return self._resumable(f"keeps failing on the prompt {excerpt(prompt)} ({words})")
        if error.status == 401:  # its text may quote a part of the key
            return InputError(f"{self._address} did not accept the key; set OPENAI_API_KEY")
        if error.status == 404:
            return InputError(
                f"{self._address} does not serve the model {self._name} ({words});"
                " check the name, and OPENAI_BASE_URL, which usually ends in /v1"
            )
        return InputError(
            f"{self._address} turned down the prompt {excerpt(prompt)} for {self._name} ({words})"
        )

    def _resumable(self, trouble: str) -> RunError:
        return RunError(
            f"{self._address} {trouble}; the replies so far are kept, and the same command resumes"
        )

    def _quote(self, error: BaseException) -> str:
        """The error's own words on one line, without the key."""
        return " ".join(str(error).replace(self._key, "[key]").split())[:200]


def _adapted(settings: Settings, error: RequestError) -> Settings:
    """Without the setting that the server rejects, which costs nothing. Or else raise `error`."""
    adapted, words = dict(settings), str(error).lower()
    if "max_tokens" in adapted and "unsupported" in words and "max_completion_tokens" in words:
        adapted["max_completion_tokens"] = adapted.pop("max_tokens")
    elif "temperature" in adapted and "unsupported" in words and "temperature" in words:
        del adapted["temperature"]
    elif "extra_body" in adapted:  # strict servers have many ways to reject an unknown field
        del adapted["extra_body"]
    else:
        raise error
    return adapted


def _read(body: Any) -> Reply:
    """Servers differ in which fields they fill in."""
    usage = body.get("usage") or {}
    tokens = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
    if not body["choices"]:
        return Reply("", UNREADABLE, *tokens)
    reason = body["choices"][0].get("finish_reason")
    message = body["choices"][0].get("message") or {}
    content = message.get("content") or ""
    chunks = content if isinstance(content, list) else [{"type": "text", "text": content}]
    text = "".join(str(chunk["text"]) for chunk in chunks if chunk.get("type") == "text")
    refusals = [part["refusal"] for part in (message, *chunks) if part.get("refusal")]
    if refusals or reason == "content_filter":
        return Reply("".join(refusals) or text, REFUSED, *tokens)
    return Reply(text, "" if reason in FINISHED else CUT_OFF, *tokens)


def _hash(*facts: object) -> str:
    """An address or a model's name may show a user's folders, so the cache holds only this."""
    return digest(repr(facts).encode())[:24]
