import io
import json
import os
import shutil
import sys
import threading
from contextlib import ExitStack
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


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """Which code the user has run is remembered here, and not in the real home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("home")))
        yield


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
    def do_GET(self):
        page = self.server.pages.get(self.path)
        self.send(200 if page else 404, page or {})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = request["messages"][-1]["content"]
        self.server.requests.append(request)
        self.server.prompts.append(prompt)
        self.server.keys.add(self.headers["Authorization"])
        response = self.server.respond(prompt) if self.path == "/v1/chat/completions" else (404, {})
        if isinstance(response, str):
            choice = {"finish_reason": "stop", "message": {"content": response}}
            usage = {"prompt_tokens": len(prompt), "completion_tokens": 1}
            model = self.server.model or request["model"]
            response = 200, {"model": model, "choices": [choice], "usage": usage}
        if response is not None:
            self.send(*response)

    def send(self, status, body, headers=()):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *arguments):
        pass


class ChatServer(ThreadingHTTPServer):
    """`respond(prompt)` gives the reply's text, a (status, body[, headers]), or None to hang up.

    `pages` holds the JSON for each path of a GET, and `model` is the name that replies carry.
    """

    KEY = "sk-mock-4f9a27c1"
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), ChatHandler)
        self.address = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.prompts, self.keys = [], [], set()
        self.pages, self.model = {}, ""
        self.respond = lambda prompt: prompt[::-1]


@pytest.fixture
def serve(monkeypatch):
    """Start a mock of a served model on localhost, and point the `openai` client at it."""
    from csi_theory.learners import served

    monkeypatch.setattr(served, "PAUSES", [0] * len(served.PAUSES))
    monkeypatch.setenv("OPENAI_API_KEY", ChatServer.KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ExitStack() as stack:

        def start():
            mock = stack.enter_context(ChatServer())
            monkeypatch.setenv("OPENAI_BASE_URL", mock.address)
            threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(mock.shutdown)
            return mock

        yield start


@pytest.fixture
def server(serve):
    return serve()
