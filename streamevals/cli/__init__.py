"""The command line. Each command is a function in a module of its name."""

import atexit
import gc
import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

import streamevals
from streamevals.cli.command import Command, Group, may_be_unread
from streamevals.errors import StreamevalsError
from streamevals.formatting import printable, without_secrets

COMMANDS = ["replay", "show", "merge", "check", "threshold", "compare", "monitor", "inspect"]
_BAD_INPUT, _INTERRUPTED, _TERMINATED = 2, 130, 143


_HELP = """Model metrics from prediction logs, in small states that merge across shards.

Start with `streamevals inspect LOG`, which suggests a command for your log.
"""


def _run(arguments: list[str]) -> None:
    """Not by Click's `main`, which would turn an interrupt into the status of a failed gate."""
    # Loading only the command that is asked for halves the start-up.
    names = [name for name in COMMANDS if [name] == arguments[:1]] or COMMANDS
    commands = [Command(getattr(import_module(f"{__name__}.{name}"), name)) for name in names]
    root = Group(commands=commands, help=_HELP)
    click.version_option(streamevals.__version__, message="%(prog)s %(version)s")(root)
    settings: dict[str, Any] = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
    try:
        with root.make_context("streamevals", list(arguments), **settings) as context:
            root.invoke(context)
            context.exit()
    except click.ClickException as error:
        with may_be_unread(sys.stderr):
            error.show()
        sys.exit(error.exit_code)
    except click.exceptions.Exit as done:
        sys.exit(done.exit_code)


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in ("stdout", "stderr"):
        if getattr(sys, stream) is None:  # the shell has closed it, as with >&-
            setattr(sys, stream, Path(os.devnull).open("w"))  # noqa: SIM115
    gc.set_threshold(100_000)  # groups and waiting ids are many small objects, and few are garbage
    atexit.register(gc.freeze)  # which spares the exit a last collection
    # An orderly exit, which removes temporary copies of the logs.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))
    try:
        _run(arguments)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except StreamevalsError as error:
        _fail(getattr(error, "problem", str(error)))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        _fail("Out of memory. Use fewer slices, wider panes, --keep or a smaller --max-bins.")


def _fail(message: str) -> None:
    lines = map(printable, without_secrets(message).split("\n"))
    with may_be_unread(sys.stderr):
        print("Error:", "\n".join(lines), file=sys.stderr)
    sys.exit(_BAD_INPUT)
