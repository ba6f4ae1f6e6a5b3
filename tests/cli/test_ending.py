import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("line", "closed", "status"),
    [
        ("--help", "stdout", 0),
        ("--version", "stdout", 0),
        ("show --help", "stdout", 0),
        ("show --nothing", "stderr", 2),
        ("show nothing.state", "stderr", 2),
    ],
)
def test_a_closed_pipe_changes_no_status(line, closed, status):
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, closed: writer}
    command = [sys.executable, "-m", "streamevals", *line.split()]
    done = subprocess.run(command, check=False, **streams)
    os.close(writer)
    assert (done.returncode, done.stdout or done.stderr or b"") == (status, b"")
