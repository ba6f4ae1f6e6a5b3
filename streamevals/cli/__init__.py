"""The command line. Each command is a function in a module of its name."""

import atexit
import gc
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

import streamevals
from streamevals.cli.command import Command
from streamevals.cli.flag_groups import with_flag_groups
from streamevals.errors import StreamevalsError
from streamevals.formatting import printable, without_secrets

COMMANDS = ["replay", "show", "merge", "check", "threshold", "compare", "monitor", "inspect"]
_BAD_INPUT, _INTERRUPTED, _TERMINATED = 2, 130, 143


def _print_version(asked: bool) -> None:
    if asked:
        print(f"streamevals {streamevals.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print it.")
    ] = False,
) -> None:
    """Model metrics from prediction logs, in small states that merge across shards.

    Start with `streamevals inspect LOG`, which suggests a command for your log.
    """


def build_app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    # Loading only the command that is asked for halves the start-up.
    for name in [name for name in COMMANDS if [name] == arguments[:1]] or COMMANDS:
        command = getattr(import_module(f"{__name__}.{name}"), name)
        app.command(name, cls=Command)(with_flag_groups(command))
    return app


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    gc.set_threshold(100_000)  # groups and waiting ids are many small objects, and few are garbage
    atexit.register(gc.freeze)  # which spares the exit a last collection
    # An orderly exit, which removes temporary copies of the logs.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))
    try:
        build_app(arguments)(arguments, prog_name="streamevals")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except StreamevalsError as error:
        _fail(getattr(error, "problem", str(error)))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        _fail("Out of memory. Use fewer slices, wider panes, --keep or a smaller --max-bins.")


def _fail(message: str) -> None:
    print(
        "Error:", "\n".join(map(printable, without_secrets(message).split("\n"))), file=sys.stderr
    )
    sys.exit(_BAD_INPUT)
