"""Ctrl-C while the command is being imported, before any code of its own can catch it.

Importing this does nothing in any other program.
"""

import os
import signal
import sys

INTERRUPTED = 130


def _exit_at_once(*_: object) -> None:
    """There is nothing to clean up yet, and an import may swallow or reword an exception."""
    os._exit(INTERRUPTED)


def finish() -> None:
    """From now on Ctrl-C raises `KeyboardInterrupt`, as usual."""
    if signal.getsignal(signal.SIGINT) is _exit_at_once:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _is_the_command() -> bool:
    """By the script or the module that Python was given, which stands before its arguments."""
    given = "".join(sys.orig_argv[-len(sys.argv) :][:1])
    name = os.path.basename(given).removeprefix("-m").removesuffix(".exe")  # noqa: PTH119
    return name == "streamevals" and sys.argv[:1] in (["-m"], [given])


if _is_the_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, _exit_at_once)
