"""Files, folders and globs as a `Source`."""

import glob
import time as clock
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import SpooledTemporaryFile

from streamevals.errors import InputError
from streamevals.logs import Account, Log
from streamevals.logs.fields import Side
from streamevals.logs.finding import names_matching
from streamevals.logs.formats.block import RawBlock
from streamevals.logs.reading import preview
from streamevals.sources.local.cursor import FileCursor
from streamevals.sources.local.fingerprint import Fingerprint, Sighting
from streamevals.sources.local.recounts import Recounts, joined_from_others
from streamevals.sources.local.rotation import RotationResolver, Unread
from streamevals.sources.local.staging import BYTES_IN_MEMORY, Staging
from streamevals.sources.local.whole import sketch_of
from streamevals.sources.problems import Problems, named, note
from streamevals.sources.sketch import (
    SAVED_HASHES,
    CountedRows,
    NewRows,
    RowSketch,
    combined,
)
from streamevals.sources.source import Request, Tables


@dataclass(frozen=True)
class LocalFiles:
    """The `logs` that the `arguments` stand for just now."""

    arguments: Sequence[str]
    logs: Sequence[Log]
    problems: Problems
    allow_repeats: bool = False  # count the files that would be refused for their rows
    unlisted: tuple[str, ...] = ()  # the starts of URLs whose store is down

    def absent(self) -> list[str]:
        unseen = (name for name in self.arguments if name != "-" and not Path(name).exists())
        return [name for name in unseen if not any(names_matching(name))]

    def unwritten(self) -> list[str]:
        return [log.name for log in self.logs if log.name.endswith(".parquet") and not log.stored]

    def preview(
        self, paths: Sequence[str], encoding: str | None
    ) -> Generator[tuple[Log, RawBlock], None, None]:
        return preview(self.logs, paths, encoding)

    def read(self, cursor: FileCursor, request: Request) -> tuple[Tables, FileCursor]:
        now, resolver = clock.time(), RotationResolver(cursor, request, self.problems)
        out_of_sight = self._out_of_sight(cursor)
        parts = resolver.resolve(self.logs, self._folders(), out_of_sight)
        logs = self._followed(cursor, resolver, request)
        tables, missing = Tables(iter(()), Account()), resolver.missing()
        if parts:
            with ExitStack() as unless_read:
                spool = unless_read.enter_context(SpooledTemporaryFile(BYTES_IN_MEMORY))
                staging, pending = Staging(spool, request, self.problems), parts
                while pending:
                    pending = self._count(pending, logs, staging, resolver, request.side)
                tables = staging.tables()
                unless_read.pop_all()
            # While the file at a log's path is left unread, that log has not simply gone.
            unread = {
                p.file.sighting.path_hash for p in parts if p.log.path in self.problems.failures
            }
            missing = [index for index in missing if logs[index].file.path_hash not in unread]
        _mark_gone(logs, missing, now)
        idle = (*resolver.idle.values(), *(file for file in cursor.idle if file in out_of_sight))
        after = replace(cursor, logs=tuple(logs), idle=idle).thinned()
        if self.problems.tolerant:  # which runs for ever
            after = after.bounded(now)
        return tables, cursor if after == cursor else after

    def _out_of_sight(self, cursor: FileCursor) -> set[Sighting]:
        """Objects have not gone just because their store is down."""
        if not self.unlisted:
            return set()
        listed = {log.name for log in self.logs}
        seen = [*(log.file for log in cursor.logs if not log.gone), *cursor.idle]
        return {one for one in seen if one.url.startswith(self.unlisted) and one.url not in listed}

    def _folders(self) -> Iterator[Path]:
        """Those that the arguments look in, though they may hold no log just now."""
        for argument in self.arguments:
            parent = Path(argument).parent
            matches = [parent] if parent.is_dir() else glob.glob(str(parent), recursive=True)  # noqa: PTH207
            yield from (Path(match).absolute() for match in matches)

    def _followed(
        self, cursor: FileCursor, resolver: RotationResolver, request: Request
    ) -> list[Fingerprint]:
        """The counted logs, each at the file that it has become."""
        logs = list(cursor.logs)
        for index, log in resolver.unchanged.items():
            seen = logs[index].file
            if logs[index].gone or seen.name != log.path.name or (log.remote and not seen.url):
                logs[index] = replace(logs[index], file=resolver.open(log).sighting, gone=0)
        for index, file in resolver.owners.items():
            before = logs[index]
            # An older state has no sketch of the rows that it counted.
            rows = before.rows or sketch_of(
                file.between(0, before.length), request.spec, request.side, request.watcher
            )
            logs[index] = replace(before, rows=rows, gone=0)
            with self.problems.reading(file.log):
                if file.length == before.length:
                    logs[index] = file.counted(rows)
                elif file.length < before.length:  # a last line with no end was counted
                    logs[index] = replace(logs[index], file=file.sighting)
        return logs

    def _count(
        self,
        parts: list[Unread],
        logs: list[Fingerprint],
        staging: Staging,
        resolver: RotationResolver,
        side: Side,
    ) -> list[Unread]:
        """Accept the parts with new rows, and record in `logs` which file holds which.

        Gives the parts that can be judged only now that the others are recorded.
        """
        sketches = [log.rows or RowSketch() for log in logs]
        counted = CountedRows(sketches)
        staging.add(parts, counted)
        new = staging.parts
        later = joined_from_others(new, sketches, self.allow_repeats)
        recounts = Recounts(
            tuple(logs), counted, resolver, {part: new[part] for part in new if part not in later}
        )
        held = _take_over(recounts, new, logs)
        refused: dict[Unread, InputError] = {}
        # A join knows single rows by their ids, and no label makes a row count twice.
        if side == "rows" and not self.allow_repeats:
            refused.update(recounts.overlaps())
        if side != "labels" and not self.allow_repeats:
            refused.update(recounts.replacements(may_restart=self.problems.tolerant))
        if held:  # a further copy will match the files that have just taken those rows over
            done = {*held, *later}
            later += [part for part in new if part not in done and len(new[part].shared)]
            refused = {part: error for part, error in refused.items() if not len(new[part].shared)}
        for part, error in refused.items():
            self.problems.record(part.log, error)

        staging.drop({*held, *refused, *later}, counted)
        for part, rows in (held | {part: new[part].sketch for part in staging.parts}).items():
            if part.index is None:
                logs.append(part.file.counted(rows.cut(SAVED_HASHES)))
            else:
                both = [logs[part.index].rows or RowSketch(), rows]
                logs[part.index] = part.file.counted(combined(both, SAVED_HASHES))
        staging.accept()
        return later


def _take_over(
    recounts: Recounts, new: Mapping[Unread, NewRows], logs: list[Fingerprint]
) -> dict[Unread, RowSketch]:
    """The parts that add nothing, each with the counted rows that pass to it out of `logs`."""
    held = {}
    for parts, indices in recounts.regrouped():
        names = named(logs[index].file.name for index in indices)
        note(f"Not counted again: {named(p.log.name for p in parts)}, with the rows of {names}.")
        for index in indices:
            logs[index] = replace(logs[index], rows=RowSketch())
        for part in parts:
            held[part] = new[part].sketch
            if part.extends is not None:
                first = logs[part.extends]
                held[part] = combined([first.rows or RowSketch(), held[part]])
                logs[part.extends] = replace(first, rows=RowSketch())
    return held | dict.fromkeys(recounts.earlier_starts(), RowSketch())


def _mark_gone(logs: list[Fingerprint], missing: Sequence[int], now: float) -> None:
    unfinished = []
    for index in missing:
        log = logs[index] = replace(logs[index], gone=now)
        if log.may_grow and (log.rows is None or log.rows.count):
            unfinished.append(log.file.name)
    if unfinished:
        note(
            f"Gone, with no rotated copy in sight: {named(unfinished)}. The rows that were read "
            "stay counted; any written since are lost."
        )
