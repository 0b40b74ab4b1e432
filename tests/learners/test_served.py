"""The served model, against the mock on localhost that the fixture `server` starts."""

import socket
import threading
import time

import pytest

from csi_theory.config.teaching import Teaching
from csi_theory.errors import InputError, RunError
from csi_theory.learners.protocol import Machine
from csi_theory.learners.replies import CUT_OFF, REFUSED, UNREADABLE, Reply, ReplyLog
from csi_theory.learners.served import RETRIES, ServedModel

PROMPTS = [f"prompt {i}" for i in range(12)]


@pytest.fixture
def ask(server, tmp_path):
    def call(prompts, max_tokens=20, concurrency=4, asked="mock"):
        log = ReplyLog(tmp_path / "replies.jsonl", asked)
        model = ServedModel("mock", Teaching(max_tokens, 0.0, concurrency), Machine())
        model.ask(log.missing(prompts), log.keep)
        return [log.replies[prompt] for prompt in prompts]

    return call


def test_a_request_holds_one_prompt_as_the_users_message(server, ask):
    assert ask(["abc"]) == [Reply("cba", "", 3, 1)]
    ask(["de"], max_tokens=0)
    limited, unlimited = server.requests
    message = {"role": "user", "content": "abc"}
    assert limited == {"model": "mock", "messages": [message], "temperature": 0, "max_tokens": 20}
    assert "max_tokens" not in unlimited
    assert server.keys == {f"Bearer {server.KEY}"}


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
    assert [reply.text for reply in ask(PROMPTS[:10], concurrency=3)] == PROMPTS[:10]
    assert (len(server.requests), max(most)) == (10, 3)


def test_each_distinct_prompt_is_paid_for_once(server, ask):
    first = ask(["ab", "cd", "ab"])
    assert ask(["cd", "ef", "ab"]) == [first[1], Reply("fe", "", 2, 1), first[0]]
    assert sorted(server.prompts) == ["ab", "cd", "ef"]
    ask(["ab"], asked="another model")
    assert server.prompts.count("ab") == 2


def test_only_a_damaged_line_is_asked_again(server, ask, tmp_path):
    replies = ask(PROMPTS[:3], concurrency=1)
    file = tmp_path / "replies.jsonl"
    file.write_bytes(b'[1]\n{"asked": "mock"}\n{}' + file.read_bytes()[:-9])
    assert ask(PROMPTS[:3]) == ask(PROMPTS[:3]) == replies
    assert server.prompts == [*PROMPTS[:3], PROMPTS[2]]


@pytest.mark.parametrize("trouble", [(429, {}), (503, {}), None], ids=["limit", "busy", "dropped"])
def test_a_rate_limit_or_a_dropped_connection_is_retried(server, ask, trouble):
    server.respond = lambda prompt: trouble if server.prompts.count(prompt) <= 4 else prompt
    assert [reply.text for reply in ask(PROMPTS[:2])] == PROMPTS[:2]
    assert len(server.requests) == 10


def test_a_server_that_stays_down_loses_no_reply(server, ask):
    server.respond = lambda prompt: (500, {}) if prompt == PROMPTS[5] else prompt
    with pytest.raises(RunError, match="the same command resumes"):
        ask(PROMPTS)
    server.respond = lambda prompt: prompt
    assert [reply.text for reply in ask(PROMPTS)] == PROMPTS
    assert sorted(server.prompts) == sorted(PROMPTS + [PROMPTS[5]] * (RETRIES + 1))


def completion(reason="stop", **message):
    return 200, {"choices": [{"finish_reason": reason, "message": message}]}


@pytest.mark.parametrize(
    ("response", "failure"),
    [
        (completion(content=None, refusal="I cannot."), REFUSED),
        (completion("content_filter", content="ab"), REFUSED),
        ((400, {"error": {"code": "content_filter"}}), REFUSED),
        (completion("length", content="ab"), CUT_OFF),
        (completion("length", content=None), CUT_OFF),
        (completion(content=None), UNREADABLE),
        ((200, {"choices": []}), UNREADABLE),
        (completion(None, content="ab"), ""),
    ],
)
def test_a_failed_reply_is_marked_and_not_asked_again(server, ask, response, failure):
    server.respond = lambda prompt: response
    assert [reply.failure for reply in ask(["a", "b"]) + ask(["a"])] == [failure] * 3
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (401, "Incorrect key: KEY", "did not accept the key; set OPENAI_API_KEY"),
        (403, "KEY may not\ndo that", r"turned down .* \[key\] may not do that"),
        (404, "no such model", "does not serve the model mock .*no such model"),
        (400, "temperature is not supported", "temperature is not supported"),
        (200, "<html>Welcome</html>", "did not send a chat completion"),
        (200, {"error": "no"}, "did not send a chat completion"),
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


def test_a_wrong_address_stops_without_a_retry(server, ask, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"127.0.0.1:{closed.getsockname()[1]}/v1"
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://me:secret@{address}")
        with pytest.raises(InputError, match=f"cannot connect to http://{address}"):
            ask(PROMPTS)
    assert server.pauses == []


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
