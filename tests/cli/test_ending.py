import os
import subprocess
import sys

import pytest

# Stands in for NumPy, so that the interrupt comes in the middle of the package's imports.
INTERRUPTING = "import signal; signal.raise_signal(signal.SIGINT)"


def interrupted(cli, *arguments):
    cli.write("first/numpy.py", INTERRUPTING)
    path = os.pathsep.join(["first", *sys.path])
    return subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize("start", ["-m streamevals", "-u -m streamevals", "bin/streamevals"])
def test_an_interrupt_during_the_imports_is_quiet(cli, start):
    cli.write("bin/streamevals", "from streamevals.cli import main; main()")
    done = interrupted(cli, *start.split(), "show", "s.state")
    assert (done.returncode, done.stderr) == (130, "")


def test_another_program_keeps_its_interrupt(cli):
    cli.write("own.py", "try: import streamevals\nexcept KeyboardInterrupt: print('caught')")
    assert interrupted(cli, "own.py", "streamevals").stdout == "caught\n"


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
