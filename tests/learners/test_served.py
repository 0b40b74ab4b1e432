"""The served model, against the mock on localhost that the fixture `server` starts."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from csi_theory import Task
from csi_theory.config.teaching import Teaching
from csi_theory.errors import InputError, RunError
from csi_theory.learners.protocol import Machine
from csi_theory.learners.replies import CUT_OFF, REFUSED, UNREADABLE
from csi_theory.learners.served import PAUSES, ServedModel
from csi_theory.learners.teachers import open_teacher

PROMPTS = [f"prompt {i}" for i in range(12)]


class Picky(Task):
    def read_reply(self, x, reply):
        return None if "sorry" in reply else reply


@pytest.fixture
def file(tmp_path):
    return tmp_path / "replies.jsonl"


@pytest.fixture
def teacher(server, file):
    """A new teacher each time, as in another process."""

    def call(name="mock", max_tokens=20, concurrency=4):
        options = Teaching(max_tokens, 0.0, concurrency)
        return open_teacher(f"openai:{name}", Picky(), options, Machine(), file)

    return call


@pytest.fixture
def ask(teacher):
    return lambda prompts, **options: teacher(**options).predict(prompts)


def completion(reason="stop", **message):
    return 200, {"choices": [{"finish_reason": reason, "message": message}]}


def error(status=400, **fields):
    return status, {"error": fields}


def test_a_request_holds_one_prompt_and_turns_the_models_penalty_off(server, ask):
    assert ask(["abc"]) == ["cba"]
    ask(["de"], max_tokens=0)
    limited, unlimited = server.requests
    assert limited == {
        "model": "mock",
        "messages": [{"role": "user", "content": "abc"}],
        "temperature": 0,
        "max_tokens": 20,
        "repetition_penalty": 1,
        "repeat_penalty": 1,
    }
    assert "max_tokens" not in unlimited
    assert server.keys == {f"Bearer {server.KEY}"}


def test_a_reasoning_model_of_openais_keeps_the_cap_on_its_tokens(server, ask, caplog):
    rejections = {
        "repetition_penalty": "Unknown parameter: 'repetition_penalty'.",
        "max_tokens": "Unsupported parameter: 'max_tokens' is not supported with this model."
        " Use 'max_completion_tokens' instead.",
        "temperature": "Unsupported value: 'temperature' does not support 0.0 with this model."
        " Only the default (1) value is supported.",
    }

    def respond(prompt):
        wrong = [key for key in rejections if key in server.requests[-1]]
        return error(message=rejections[wrong[0]], param=wrong[0]) if wrong else prompt

    server.respond = respond
    assert ask(PROMPTS) == PROMPTS
    assert [request.get("max_completion_tokens") for request in server.requests[3:]] == [20] * 12
    assert caplog.text.count("teaching.temperature") == 1


def test_requests_run_side_by_side_up_to_the_limit(server, ask):
    together, running, most = threading.Barrier(3, timeout=20), set(), []

    def respond(prompt):
        running.add(prompt)
        most.append(len(running))
        if prompt != PROMPTS[0]:
            together.wait()
            time.sleep(0.02)  # time for a fourth request to arrive, if one were sent
        running.remove(prompt)
        return prompt

    server.respond = respond
    assert ask(PROMPTS[:10], concurrency=3) == PROMPTS[:10]
    assert (len(server.requests), max(most)) == (10, 3)


def test_each_distinct_prompt_is_paid_for_once(server, teacher, ask):
    assert ask(["ab", "cd", "ab"]) == ["ba", "dc", "ba"]
    assert teacher().requests(["cd", "ef", "ef"]) == ["ef"]
    assert ask(["cd", "ef", "ab"]) == ["dc", "fe", "ba"]
    assert sorted(server.prompts) == ["ab", "cd", "ef"]
    assert teacher("another").requests(["ab"]) == teacher(max_tokens=9).requests(["ab"]) == ["ab"]


def test_teachers_that_share_a_file_at_one_time_pay_once(server, ask):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(ask, [PROMPTS] * 4))
    assert results == [[prompt[::-1] for prompt in PROMPTS]] * 4
    assert sorted(server.prompts) == sorted(PROMPTS)


def test_servers_do_not_share_replies(serve, ask):
    ask(["ab"])
    serve().respond = str.upper
    assert ask(["ab"]) == ["AB"]


@pytest.mark.parametrize(
    "pages",
    [
        lambda model, now: {
            "/v1/models": {"data": [{"id": "m.gguf", "owned_by": "llamacpp", "created": now}]},
            "/props": {"model_path": f"/home/me/{model}/m.gguf"},
        },
        lambda model, now: {
            "/v1/models": {
                "data": [{"id": "mock", "owned_by": "vllm", "root": f"/{model}", "created": now}]
            }
        },
        lambda model, now: {
            "/v1/models": {"data": [{"id": "x:1b"}, {"id": "mock:latest", "created": model}]}
        },
    ],
    ids=["llama.cpp", "vLLM", "Ollama"],
)
def test_another_model_under_the_same_name_is_noticed_and_a_stopped_server_is_not_needed(
    server, ask, pages
):
    for now in range(2):
        server.pages = pages(1, now)
        assert ask(["ab"]) == ["ba"]
    server.pages, server.respond = pages(2, 3), str.upper
    assert ask(["ab"]) == ["AB"]
    server.pages, server.respond = {}, lambda prompt: None
    assert ask(["ab"]) == ["AB"]
    assert len(server.requests) == 2


def test_replies_that_name_another_model_are_never_mixed(server, teacher, ask, caplog):
    first = teacher()
    first.predict(["ab"])
    server.model, server.respond = "newer", str.upper
    assert ask(["ab", "cd"]) == ["AB", "CD"]
    assert "newer" in caplog.text
    with pytest.raises(RunError, match="more than one model"):
        first.predict(["cd"])


def test_the_cache_holds_no_secret_and_no_path(server, ask, file, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.address.replace("//", "//me:password@"))
    assert ask(["ab"], name="/home/me/model") == ["ba"]
    assert not any(word in file.read_text() for word in (server.KEY, "password", "/", "127.0"))


def test_only_a_damaged_line_is_asked_again(server, ask, file):
    labels = ask(PROMPTS[:3], concurrency=1)
    file.write_bytes(b'[1]\n{"origin": "mock"}\n{}\n' + file.read_bytes()[:-9])
    assert ask(PROMPTS[:3]) == ask(PROMPTS[:3]) == labels
    assert server.prompts == [*PROMPTS[:3], PROMPTS[2]]


def test_a_reply_that_names_no_server_is_not_reused(ask, file):
    row = {"asked": "openai:mock, 20 tokens at 0.0", "prompt": "ab", "text": "old", "failure": ""}
    file.write_text("\n" + json.dumps(row | {"prompt_tokens": 1, "reply_tokens": 1}))
    assert ask(["ab"]) == ["ba"]


@pytest.mark.parametrize(
    "trouble",
    [(429, {}), (503, {}), None, error(200, code=429, message="Rate limit exceeded")],
    ids=["limit", "busy", "dropped", "limit in a 200"],
)
def test_a_rate_limit_or_a_dropped_connection_is_retried(server, ask, trouble):
    server.respond = lambda prompt: trouble if server.prompts.count(prompt) <= 4 else prompt
    assert ask(PROMPTS[:2]) == PROMPTS[:2]
    assert len(server.requests) == 10


@pytest.mark.parametrize("status", [500, 200])
def test_a_server_that_stays_down_loses_no_reply(server, ask, status):
    down = error(status, message="Overloaded")
    server.respond = lambda prompt: down if prompt == PROMPTS[5] else prompt
    with pytest.raises(RunError, match=r"prompt 5.*Overloaded"):
        ask(PROMPTS)
    server.respond = lambda prompt: prompt
    assert ask(PROMPTS) == PROMPTS
    assert sorted(server.prompts) == sorted(PROMPTS + [PROMPTS[5]] * (len(PAUSES) + 1))


def test_a_short_pause_is_taken_and_a_long_one_is_reported(server, ask):
    responses = [(429, {}, {"Retry-After": "0.2"}), (429, {}, {"Retry-After": "3600"})]
    server.respond = lambda prompt: responses.pop(0)
    start = time.monotonic()
    with pytest.raises(RunError, match="3,600 seconds"):
        ask(PROMPTS)
    assert time.monotonic() - start >= 0.2 and len(server.requests) == 2


def test_a_stuck_server_is_waited_for_once(server, ask, monkeypatch):
    monkeypatch.setattr("csi_theory.learners.served.TIMEOUT", 0.5)
    over = threading.Event()
    server.respond = lambda prompt: prompt if prompt == PROMPTS[0] else over.wait(20) and None
    with pytest.raises(RunError, match="no reply"):
        ask(PROMPTS, concurrency=2)
    over.set()
    assert len(server.requests) == 3


THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}


@pytest.mark.parametrize(
    "response",
    [
        "<think>A bird.</think>\n\nOWL",
        "A bird.\n</think>\nOWL",
        "[THINK]A bird.[/THINK]OWL",
        "<|channel|>analysis<|message|>A bird.<|end|><|channel|>final<|message|>OWL",
        completion(content="OWL", reasoning_content="A bird."),
        completion(content=[THINKING, *({"type": "text", "text": text} for text in ("O", "WL"))]),
        completion("eos_token", content="OWL"),
    ],
)
def test_the_label_is_the_answer_without_the_thoughts(server, ask, response):
    server.respond = lambda prompt: response
    assert ask(["owl"]) == ask(["owl"]) == ["OWL"]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("response", "failure"),
    [
        (completion(content=None, refusal="I cannot."), REFUSED),
        (completion(content=[{"type": "refusal", "refusal": "No."}]), REFUSED),
        (completion("content_filter", content="ab"), REFUSED),
        (error(code="content_filter"), REFUSED),
        (error(code="context_length_exceeded"), REFUSED),
        (error(code=400, type="exceed_context_size_error"), REFUSED),
        (error(code=400, message="This model's maximum context length is 8 tokens."), REFUSED),
        (error(code=400, message="However, the model's context length is only 8"), REFUSED),
        (error(message="max_tokens or model output limit was reached."), CUT_OFF),
        (completion("length", content=None, reasoning="Hm"), CUT_OFF),
        *((completion(why, content="ab"), CUT_OFF) for why in ("length", "abort", "error", None)),
        ("<think>A bird, or", CUT_OFF),
        ("<think>A bird.</think> ", UNREADABLE),
        ("I'm sorry, but I can't help with that.", UNREADABLE),
        ("", UNREADABLE),
        (completion(content=None), UNREADABLE),
        ((200, {"choices": []}), UNREADABLE),
    ],
)
def test_a_non_answer_is_asked_three_times_and_never_reused(server, teacher, response, failure):
    server.respond = lambda prompt: response if prompt == "ab" else prompt
    first = teacher()
    assert first.predict(["ab", "cd"]) == [None, "cd"]
    assert (first.counts[failure], first.counts["requests"]) == (1, 4)
    assert server.prompts.count("ab") == 3
    server.respond = str.upper
    server.model = "mock"
    assert teacher().predict(["ab"]) == ["AB"]


def test_a_second_try_can_give_the_label(server, ask):
    server.respond = lambda prompt: prompt if server.prompts.count(prompt) > 1 else ""
    assert ask(PROMPTS) == PROMPTS
    assert len(server.requests) == 24


@pytest.mark.parametrize(("fingerprint", "too_long"), [("fp_ollama", 301), ("another", 3000)])
def test_a_prompt_that_the_server_cut_gives_no_label(server, ask, fingerprint, too_long):
    def respond(prompt):
        status, body = completion(content="ab")
        usage = {"prompt_tokens": min(len(prompt.split()), 300)}
        return status, body | {"usage": usage, "system_fingerprint": fingerprint}

    server.respond = respond
    prompts = ["word", "word " * 299, "long" * 500, "word " * too_long]
    assert ask(prompts) == ["ab", "ab", "ab", None]
    assert server.prompts.count("word") == 1


def test_an_unknown_rejection_names_the_prompt(server, ask):
    server.respond = lambda prompt: error(message="No.") if prompt == PROMPTS[5] else prompt
    with pytest.raises(InputError, match=r"prompt 5.*No\."):
        ask(PROMPTS)


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (401, "Incorrect key: KEY", "did not accept the key; set OPENAI_API_KEY"),
        (403, "KEY may not\ndo that", r"turned down .* \[key\] may not do that"),
        (404, "no such model", "does not serve the model mock .*no such model"),
        (429, {"error": {"code": "insufficient_quota"}}, "insufficient_quota"),
        (200, "<html>Welcome</html>", "did not send a chat completion"),
        (200, {"error": {"code": 402, "message": "No credit"}}, "No credit"),
    ],
)
def test_a_wrong_key_or_model_stops_at_the_first_request(server, ask, status, body, message):
    if isinstance(body, str):
        body = body.replace("KEY", server.KEY)
    server.respond = lambda prompt: (status, body)
    with pytest.raises(InputError, match=message) as caught:
        ask(PROMPTS)
    assert server.KEY not in str(caught.value) and "\n" not in str(caught.value)
    assert len(server.requests) == 1


def test_a_wrong_address_is_named_without_its_password(server, ask, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"127.0.0.1:{closed.getsockname()[1]}/v1"
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://me:secret@{address}")
        with pytest.raises(InputError, match=f"cannot connect to http://{address}"):
            ask(PROMPTS)


@pytest.mark.parametrize("address", ["", "127.0.0.1:{port}/v1", "http://127.0.0.1:{port}x/v1"])
def test_the_address_must_be_given_whole(server, monkeypatch, address):
    if not address:
        monkeypatch.setattr("openai.OpenAI", pytest.fail)  # no client, so no default address
    monkeypatch.setenv("OPENAI_BASE_URL", address.format(port=server.server_port))
    with pytest.raises(InputError, match="OPENAI_BASE_URL"):
        ServedModel("mock", Teaching(), Machine())


def test_a_key_may_be_absent_or_pasted_with_a_newline(server, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f" {server.KEY}\n")
    ask(["a"])
    monkeypatch.delenv("OPENAI_API_KEY")
    ask(["b"])
    assert server.keys == {f"Bearer {server.KEY}", "Bearer no-key"}
    monkeypatch.setenv("OPENAI_API_KEY", f"“{server.KEY}”")
    with pytest.raises(InputError, match="copy it again"):
        ask(["c"])
