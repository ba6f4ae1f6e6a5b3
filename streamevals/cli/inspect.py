"""The `inspect` command."""

import shlex
from typing import Annotated

import typer

from streamevals.logs import find_logs
from streamevals.logs.spec import check_encoding


def inspect(
    logs: Annotated[
        list[str], typer.Argument(metavar="LOG...", help="Files, folders, globs, or - for stdin.")
    ],
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of text logs, if it is not UTF-8.")
    ] = None,
) -> None:
    """List a log's columns and paths with sample values, and suggest a replay command.

    Example: streamevals inspect predictions.jsonl
    """
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from streamevals.logs.survey import suggest_flags, survey

    check_encoding(encoding)
    found = find_logs(logs)
    findings = survey(found, encoding)
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("column", overflow="fold")
    table.add_column("holds", no_wrap=True)
    table.add_column("sample values", overflow="fold")
    for finding in findings:
        samples = ", ".join(_shortened(value, 28) for value in finding.values)
        table.add_row(Text(_shortened(finding.path, 200)), finding.kind, Text(samples))

    flags = suggest_flags(findings) + (["--encoding", encoding] if encoding else [])
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(table)
    console.print("\nGoing by the names, try this (and fill in any word in capitals):\n")
    command = _shortened(shlex.join(["streamevals", "replay", *logs, *flags]), 10_000)
    console.print(f"  {command}", soft_wrap=True)


def _shortened(text: str, most: int) -> str:
    """One line, with no character that a terminal would act on."""
    shown = "".join(letter if letter.isprintable() else " " for letter in text[:most])
    return shown + "..." * (len(text) > most)
