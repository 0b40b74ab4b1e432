"""A folder on a file system without locks, as some clusters have. `flock` is made to refuse."""

import errno
import os
import re
import socket

import pytest

from csi_theory.config.keys import Config
from csi_theory.config.settings import StoredConfig
from csi_theory.errors import InputError
from csi_theory.store import storage
from csi_theory.store.directory import RunDirectory


@pytest.fixture(autouse=True, params=[errno.ENOSYS, errno.ENOLCK], ids=errno.errorcode.get)
def no_locks(request, monkeypatch):
    def flock(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr(storage, "LEASE_SECONDS", 0.6)


def claim(folder):
    return RunDirectory(folder).claim(StoredConfig(Config(), ()))


def test_a_live_holder_keeps_others_out_and_the_cause_is_said(tmp_path, capsys):
    with claim(tmp_path), pytest.raises(InputError, match="in use by another"), claim(tmp_path):
        pass
    assert "gives no locks" in capsys.readouterr().err


def test_a_holder_that_was_killed_on_another_node_does_not(tmp_path):
    with claim(tmp_path):
        (marker,) = tmp_path.glob("._*/lease")
        left = marker.read_text()
    elsewhere = re.sub(rf"\b{re.escape(socket.gethostname())}\b", "another-node", left)
    assert elsewhere != left
    marker.write_text(elsewhere)
    with claim(tmp_path):
        assert "another-node" not in marker.read_text()
