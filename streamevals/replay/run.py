"""What --save writes: an accumulator, with the account of the logs that went into it."""

import json
import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.grouped import Grouped
from streamevals.accumulators.saving import restore
from streamevals.errors import MergeError, StateError
from streamevals.inputs.categories import as_class
from streamevals.inputs.times import as_seconds
from streamevals.joining.joiner import LabelJoiner
from streamevals.joining.rules import account_of_join
from streamevals.logs import Account
from streamevals.replay import format_1
from streamevals.replay.notes import LogClock, MonitorNotes
from streamevals.results.overview import RowCounts
from streamevals.sources.local.cursor import FileCursor
from streamevals.state.envelope import damage_as_state_error, pack, unpack
from streamevals.state.files import FilePath, read_state, write_atomically
from streamevals.state.records import from_tree, to_tree


@dataclass
class Run:
    accumulator: Accumulator[Any]
    account: Account = field(default_factory=Account)
    cursor: FileCursor = field(default_factory=FileCursor)
    slice_formats: list[int] = field(default_factory=lambda: [2])  # that spelled its slices
    # The rest is for going on later.
    flags: dict[str, Any] | None = None
    is_resumed: bool = False  # so it may hold rows that no log has any more
    label_cursor: FileCursor = field(default_factory=FileCursor)
    joiner: LabelJoiner | None = None  # feeds `accumulator`
    clock: LogClock = field(default_factory=LogClock)
    monitor: MonitorNotes = field(default_factory=MonitorNotes)

    def full_account(self) -> Account:
        """The account, with what has become of the rows that the joiner was given."""
        account = Account().merge(self.account)
        if self.joiner is not None:
            account.merge(account_of_join(**self.joiner.counts_by_side))
        return account

    def merge(self, other: "Run", allow_repeats: bool = False) -> "Run":
        """In place. Rows that wait for a partner stay behind, counted as skipped."""
        if not allow_repeats and (twins := self.cursor.log_in_both(other.cursor)):
            names = " and ".join(dict.fromkeys(log.file.name for log in twins if log.file.name))
            raise MergeError(
                f"Both hold rows of {names or 'the same log'}, which would count twice. "
                "Leave one out, or pass --allow-repeats if the logs only look alike."
            )
        formats = sorted({*self.slice_formats, *other.slice_formats})
        if len(formats) > 1:
            format_1.refuse_split_slices(self.accumulator, other.accumulator)
        self.accumulator.merge(other.accumulator)
        self.slice_formats = formats
        timeline = self.accumulator.timeline
        if timeline.timezone != other.accumulator.timeline.timezone:
            # Hours of two zones roll up to days in UTC, whichever state is named first.
            self.accumulator.timeline = replace(timeline, timezone=None)
        self.account = self.full_account().merge(other.full_account())
        self.cursor += other.cursor
        self.is_resumed |= other.is_resumed
        if self.flags != other.flags or self.joiner or other.joiner:
            self.flags = None
        self.label_cursor, self.joiner = FileCursor(), None
        self.clock, self.monitor = LogClock(), MonitorNotes()
        return self

    def kept_panes(self) -> Counter[int]:
        """The predictions in each pane that has not been folded into the remainder."""
        first = -math.inf
        if isinstance(self.accumulator, Grouped) and (start := self.accumulator.result().kept_from):
            first = start.timestamp()
        return Counter(
            {start: count for start, count in self.account.panes.items() if start >= first}
        )

    def row_counts(self) -> RowCounts:
        return self.full_account().row_counts()

    def to_bytes(self, private: bool = True) -> bytes:
        """Without `private`, only what a merge needs: no waiting id, file name or flag."""
        if not private:
            account = replace(self.full_account(), columns={})
            cursor = self.cursor.anonymous()
            return Run(self.accumulator, account, cursor, self.slice_formats).to_bytes()
        joiner = self.joiner and self.joiner.to_state()
        accumulator = joiner.pop("of") if joiner else self.accumulator.to_state()
        replay = {
            "account": to_tree(self.account),
            "cursor": self.cursor.to_state(),
            "label_cursor": self.label_cursor.to_state(),
            "slice_formats": self.slice_formats,
            "flags": self.flags,
            "is_resumed": self.is_resumed,
            "joiner": joiner,
            "clock": to_tree(self.clock),
            "monitor": to_tree(self.monitor),
        }
        return pack({"accumulator": accumulator, "replay": replay})

    def save(self, path: FilePath) -> None:
        write_atomically(path, self.to_bytes())

    @staticmethod
    def from_bytes(data: bytes) -> "Run":
        """Also opens a state saved from Python, whose rows all count as used."""
        tree = unpack(data)
        with damage_as_state_error():
            if "replay" not in tree:
                saved = restore(tree["accumulator"])
                accumulator = saved.accumulator if isinstance(saved, LabelJoiner) else saved
                return Run(accumulator, Account(accumulator.n, accumulator.n))
            replay, joiner = tree["replay"], None
            if "sources" in replay:
                replay = format_1.upgraded(replay)
            if replay["joiner"] is not None:
                joiner = LabelJoiner.from_state(replay["joiner"] | {"of": tree["accumulator"]})
            run = Run(
                joiner.accumulator if joiner else restore(tree["accumulator"]),
                from_tree(Account, replay["account"]),
                FileCursor.from_state(replay["cursor"]),
                from_tree(list[int], replay["slice_formats"]),
                None if replay["flags"] is None else dict(replay["flags"]),
                from_tree(bool, replay["is_resumed"]),
                FileCursor.from_state(replay["label_cursor"]),
                joiner,
                from_tree(LogClock, replay["clock"]),
                from_tree(MonitorNotes, replay["monitor"]),
            )
            run._check_restored()
            return run

    def _check_restored(self) -> None:
        account = self.account
        counts = [account.read, account.used, account.labels_read, *account.panes.values()]
        counts += [*account.skipped.values(), *account.unused_labels.values()]
        json.dumps(self.flags)  # they hold no array
        self.monitor.check(self.accumulator)
        as_seconds(list(account.panes), len(account.panes))
        if not (
            isinstance(self.accumulator, Accumulator)
            and all(type(count) is int and 0 <= count < 2**128 for count in counts)
            and all(as_class(label) is not None for label in account.classes)
            and (account.negative is None or as_class(account.negative) is not None)
        ):
            raise ValueError("its account of rows is impossible")

    @staticmethod
    def load(path: FilePath) -> "Run":
        if str(path).startswith(("http:/", "https:/")):
            raise StateError("To read a monitor's state, first: streamevals merge URL --save STATE")
        try:
            return Run.from_bytes(read_state(path))
        except StateError as error:
            raise StateError(f"{path}: {error}") from error
