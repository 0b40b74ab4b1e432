import io
import json
import os
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest
from filelock import FileLock

from csi_theory.cli.main import csi as group
from csi_theory.cli.main import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def no_fsync(monkeypatch):
    """Waiting for the disk is a third of a tiny run's time."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def csi(capsys, monkeypatch):
    """Run the `csi` command in this process."""

    def call(*arguments, stdin=""):
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        monkeypatch.setattr(sys, "argv", ["csi", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data), encoding="utf-8"))
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return Result(stop.value.code, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def tiny():
    """Flags for a run that learns nothing and is over in a moment."""
    settings = {
        "strategy": "unfiltered",  # a filter would reject all that such a model says
        "data.seed_examples": 40,
        "data.examples": 20,
        "test.problems": 10,
        "test.slice_problems": 3,
        "train.seed_steps": 6,
        "train.steps": 6,
        "model.width": 16,
    }
    return ["--preset=smoke", "--device=cpu", *(f"--set={k}={v}" for k, v in settings.items())]


@pytest.fixture(scope="session")
def adder(tmp_path_factory):
    """A real run of addition, self-improved from 4 digits to 8."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base  # workers train it once
    out = shared / "adder"
    with FileLock(shared / "adder.lock"):
        arguments = ["run", "addition", "--preset=smoke", "--device=cpu", f"--out={out}"]
        group.main(arguments, standalone_mode=False)
        return shutil.copytree(out, tmp_path_factory.mktemp("runs") / "addition")


@pytest.fixture
def no_pictures(monkeypatch):
    """Drawing takes longer than a tiny run does."""
    monkeypatch.setattr("paper_figs.one_run.draw_run", lambda results, folder: None)


@pytest.fixture
def png_only(monkeypatch):
    """Otherwise each figure is drawn three times."""
    monkeypatch.setattr("paper_figs.style.FORMATS", [".png"])


class ChatHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = request["messages"][-1]["content"]
        self.server.requests.append(request)
        self.server.prompts.append(prompt)
        self.server.keys.add(self.headers["Authorization"])
        response = self.server.respond(prompt) if self.path == "/v1/chat/completions" else (404, {})
        if response is None:
            return
        if isinstance(response, str):
            choice = {"finish_reason": "stop", "message": {"content": response}}
            usage = {"prompt_tokens": len(prompt), "completion_tokens": 1}
            response = 200, {"choices": [choice], "usage": usage}
        status, body = response
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *arguments):
        pass


class ChatServer(ThreadingHTTPServer):
    """`respond(prompt)` gives the reply's text, a (status, body), or None to hang up."""

    KEY = "sk-mock-4f9a27c1"
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), ChatHandler)
        self.requests, self.prompts, self.keys, self.pauses = [], [], set(), []
        self.respond = lambda prompt: prompt[::-1]


@pytest.fixture
def server(monkeypatch):
    """A mock of a served model on localhost, which the `openai` client is pointed at."""
    with ChatServer() as mock:
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{mock.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", mock.KEY)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        # The client's pauses between retries are noted and not taken.
        monkeypatch.setattr(
            "openai.OpenAI._sleep_for_retry", lambda client, **given: mock.pauses.append(given)
        )
        threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
        yield mock
        mock.shutdown()
