"""The `inspect` command."""

import shlex
import shutil
from typing import Annotated

from streamevals.cli.flags import Logs, flag
from streamevals.cli.output import emit
from streamevals.cli.source_flags import SourceFlags
from streamevals.formatting import printable, without_secrets
from streamevals.logs.spec import check_encoding


def inspect(
    logs: Logs,
    connecting: SourceFlags,
    encoding: Annotated[str | None, flag("NAME", "Of text logs, if it is not UTF-8.")] = None,
) -> None:
    """List a log's columns and paths with sample values, and suggest a replay command.

    Example: streamevals inspect predictions.jsonl
    """
    from streamevals.logs.infer_schema import infer_schema, suggest_flags
    from streamevals.sources.opening import find_sources

    check_encoding(encoding)
    found = find_sources(logs, connecting.access(logs, None)[0])
    findings = infer_schema([*found.files, *(each.log() for each in found.streams)], encoding)
    rows = [("column", "holds", "sample values")]
    rows += [(printable(f.path), f.kind, printable(", ".join(f.values))) for f in findings]
    widest = max(len(path) for path, _, _ in rows)
    room = max(shutil.get_terminal_size().columns - widest - 20, 25)
    for path, kind, values in rows:
        emit(f"{path:{widest}}  {kind:13}  {values[:room]}{'...' * (len(values) > room)}")

    flags = connecting.repeated() + suggest_flags(findings)
    flags += ["--encoding", encoding] if encoding else []
    emit("\nGoing by the names, try this (and fill in any word in capitals):\n")
    emit(
        f"  {printable(shlex.join(['streamevals', 'replay', *map(without_secrets, logs), *flags]))}"
    )
