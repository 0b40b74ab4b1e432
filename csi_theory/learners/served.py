"""A language model behind a server that speaks OpenAI's chat API. The client owns the retries."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from json import JSONDecodeError
from typing import Any

import openai

from csi_theory.config.teaching import Teaching
from csi_theory.errors import InputError, RunError
from csi_theory.learners.protocol import Machine
from csi_theory.learners.replies import CUT_OFF, REFUSED, UNREADABLE, Reply

RETRIES = 10  # the client's pauses between them add up to about a minute
FAILURES = {"length": CUT_OFF, "content_filter": REFUSED}  # by the reply's finish_reason
# The codes with which a server turns down one prompt, and not the request's settings.
REFUSALS = ("content_filter", "invalid_prompt", "context_length_exceeded")


class ServedModel:
    """The address and the key come from the environment alone, so that no run stores them."""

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
        try:
            self._client = openai.OpenAI(base_url=address, api_key=self._key, max_retries=RETRIES)
        except Exception:  # the type depends on the client's HTTP library
            raise InputError("OPENAI_BASE_URL is not a valid address") from None
        self._address = self._client.base_url.copy_with(userinfo=b"", query=None)
        self._name, self._concurrency = name, options.concurrency
        self._settings: dict[str, Any] = {"model": name, "temperature": options.temperature}
        if options.max_tokens:
            self._settings["max_tokens"] = options.max_tokens
        self._reached = False

    def ask(self, prompts: Sequence[str], keep: Callable[[str, Reply], None]) -> None:
        """Call `keep` with each prompt and its reply, as soon as the reply has come."""

        def ask_one(prompt: str) -> None:
            keep(prompt, self._reply(self._client, prompt))

        try:
            if prompts and not self._reached:
                keep(prompts[0], self._first_reply(prompts[0]))
                prompts = prompts[1:]
            # An error cancels the requests that wait. Those under way still keep their replies.
            with ThreadPoolExecutor(self._concurrency) as pool:
                list(pool.map(ask_one, prompts))
        except openai.APIError as error:
            raise self._explain(error) from None

    def _first_reply(self, prompt: str) -> Reply:
        """Asked alone and first without retries, so that a wrong address or key shows at once."""
        self._reached = True
        try:
            return self._reply(self._client.with_options(max_retries=0), prompt)
        except openai.APIError as error:
            if type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout"):
                raise InputError(
                    f"cannot connect to {self._address} ({self._quote(error.__cause__)}); start the"
                    " server, or correct OPENAI_BASE_URL"
                ) from None
            if not _is_temporary(error):
                raise
        return self._reply(self._client, prompt)

    def _reply(self, client: openai.OpenAI, prompt: str) -> Reply:
        try:
            completion = client.chat.completions.create(
                messages=[{"role": "user", "content": prompt}], **self._settings
            )
        except openai.BadRequestError as error:
            if error.code not in REFUSALS:
                raise
            return Reply("", REFUSED)
        except JSONDecodeError:
            completion = None
        if getattr(completion, "choices", None) is None:
            raise InputError(
                f"{self._address} did not send a chat completion; check OPENAI_BASE_URL, which"
                " usually ends in /v1"
            )
        return _read(completion)

    def _explain(self, error: openai.APIError) -> Exception:
        if _is_temporary(error):
            return RunError(
                f"{self._address} still fails after retries ({self._quote(error)}); the replies so"
                " far are kept, and the same command resumes"
            )
        if isinstance(error, openai.AuthenticationError):  # its text may quote a part of the key
            return InputError(f"{self._address} did not accept the key; set OPENAI_API_KEY")
        if isinstance(error, openai.NotFoundError):
            return InputError(
                f"{self._address} does not serve the model {self._name} ({self._quote(error)});"
                " check the name, and OPENAI_BASE_URL, which usually ends in /v1"
            )
        return InputError(
            f"{self._address} turned down a request for the model {self._name}"
            f" ({self._quote(error)})"
        )

    def _quote(self, error: BaseException | None) -> str:
        """The error's own words on one line, without the key."""
        words = str(error)
        if isinstance(error, openai.APIStatusError):
            words = f"status {error.status_code}: {error.response.text}"
        return " ".join(words.replace(self._key, "[key]").split())[:200]


def _is_temporary(error: openai.APIError) -> bool:
    """Whether the client retries after this error."""
    if isinstance(error, openai.APIStatusError):
        return error.status_code in (408, 409, 429) or error.status_code >= 500
    return isinstance(error, openai.APIConnectionError)


def _read(completion: Any) -> Reply:
    """Servers differ in which fields they fill in."""
    usage = completion.usage
    tokens = (usage.prompt_tokens or 0, usage.completion_tokens or 0) if usage else (0, 0)
    if not completion.choices or completion.choices[0].message is None:
        return Reply("", UNREADABLE, *tokens)
    choice = completion.choices[0]
    if choice.message.refusal:
        return Reply(choice.message.refusal, REFUSED, *tokens)
    failure = FAILURES.get(choice.finish_reason, "")
    if not isinstance(choice.message.content, str):
        return Reply("", failure or UNREADABLE, *tokens)
    return Reply(choice.message.content, failure, *tokens)
