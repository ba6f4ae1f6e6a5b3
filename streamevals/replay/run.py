"""What --save writes: an accumulator, with the account of the logs that went into it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.config import unlike
from streamevals.accumulators.grouped import Grouped
from streamevals.accumulators.rolling import Rolling
from streamevals.accumulators.saving import restore
from streamevals.accumulators.traffic import Traffic, predictions_of, with_gaps
from streamevals.errors import MergeError, StateError
from streamevals.inputs.categories import as_class
from streamevals.inputs.times import Instants, as_seconds
from streamevals.logs import Account, Reason, Rows
from streamevals.render.subject import Subject
from streamevals.replay import format_1
from streamevals.replay.notes import LogClock, MonitorNotes
from streamevals.results.overview import RowCounts
from streamevals.results.report import Report
from streamevals.sources.local.cursor import FileCursor
from streamevals.state.envelope import damage_as_state_error, pack, unpack
from streamevals.state.files import FilePath, read_state, write_atomically
from streamevals.state.records import from_tree, to_tree

_FOR_WANT_OF_A_LABEL = (
    Reason.MISSING_LABEL,
    Reason.INVALID_LABEL,
    Reason.NO_LABEL,
    Reason.NO_LABEL_YET,
)

if TYPE_CHECKING:  # most runs need no joiner, and start sooner without it
    from streamevals.joining.joiner import LabelJoiner


@dataclass
class Run:
    accumulator: Accumulator[Any]  # the labelled rows, but for any that a joiner keeps open
    account: Account = field(default_factory=Account)
    cursor: FileCursor = field(default_factory=FileCursor)
    slice_formats: list[int] = field(default_factory=lambda: [2])  # that spelled its slices
    # The predictions that had no label; or all of them, where labels joined some later.
    predictions: Accumulator[Any] | None = None
    are_all_predictions: bool = False
    has_labels: bool = True  # whether any were asked for
    # The rest is for going on later.
    flags: dict[str, Any] | None = None
    is_resumed: bool = False  # so it may hold rows that no log has any more
    label_cursor: FileCursor = field(default_factory=FileCursor)
    joiner: "LabelJoiner | None" = None  # feeds `accumulator`, and counts the predictions itself
    clock: LogClock = field(default_factory=LogClock)
    monitor: MonitorNotes = field(default_factory=MonitorNotes)
    parts: tuple[str, ...] = ()  # digests of the states that were merged into it

    def add(self, rows: Rows) -> None:
        """Rows that need no join."""
        others: dict[str, Any] = {"weight": rows.weight}
        if isinstance(self.accumulator, Grouped):
            others |= {"by": rows.by, "time": None if rows.time is None else Instants(rows.time)}
        if self.accumulator.is_clustered:
            others["cluster"] = rows.cluster
        if rows.label is None or self.are_all_predictions:
            self.predictions = self.predictions or predictions_of(self.accumulator.blank())
            self.predictions.update(rows.prediction, **others)
        if rows.label is not None:
            self.accumulator.update(rows.label, rows.prediction, **others)

    def snapshot(self) -> "Run":
        """What a reader sees now: a copy with no joiner, and nothing to go on from."""
        labelled, predictions, joiner = self.accumulator, self.predictions, self.joiner
        if joiner:
            labelled, predictions = joiner.accumulator, joiner.predictions
        return Run(
            labelled.copy(),
            self.full_account(),
            self.cursor,
            self.slice_formats,
            predictions and predictions.copy(),
            self.are_all_predictions or joiner is not None,
            self.has_labels,
            parts=self.parts,
        )

    def traffic(self) -> Traffic:
        now = self.snapshot()
        if isinstance(now.accumulator, Rolling) or not now.accumulator.config.task.has_labels:
            return Traffic.of(now.accumulator)
        arrived = [now.predictions] if now.predictions else []
        if not self.has_labels:
            return Traffic(None, [*arrived, predictions_of(now.accumulator.blank())])
        if not now.are_all_predictions:
            arrived.append(now.accumulator)
        return Traffic(now.accumulator, arrived)

    def blank_report(self, reference: Traffic | None = None) -> Report:
        """Of no rows. It tells which metrics can be read."""
        return self.traffic().blank_report(reference)

    def _all_predictions(self) -> Accumulator[Any]:
        if self.predictions and self.are_all_predictions:
            return self.predictions
        of_labelled = predictions_of(self.accumulator)
        return of_labelled.merge(self.predictions) if self.predictions else of_labelled

    def full_account(self) -> Account:
        """The account, with what has become of the rows that the joiner was given."""
        account = Account().merge(self.account)
        if self.joiner is not None:
            from streamevals.joining.rules import account_of_join

            account.merge(account_of_join(*self.joiner.outcomes[:2]))
        return account

    def merged(self, other: "Run", allow_repeats: bool = False) -> "Run":
        """A new run of both. Rows that wait for a partner stay behind, counted as skipped."""
        if not allow_repeats and (twins := self.cursor.log_in_both(other.cursor)):
            names = " and ".join(dict.fromkeys(filter(None, twins)))
            is_filtered = differing_flags(self.flags, other.flags, ["filter"])
            unless = "no row passes both filters" if is_filtered else "the logs only look alike"
            raise MergeError(
                f"Both hold rows of {names or 'the same log'}, which would count twice. "
                f"Leave one out, or pass --allow-repeats if {unless}."
            )
        differing = differing_flags(self.flags, other.flags, ("cluster", "by"))
        for flag, (one, another) in differing.items():
            # Other bands would overlap, and other clusters would be split between buckets.
            if one and another and (flag != "by" or ":" in f"{one}{another}"):
                raise unlike(f"--{flag}", one, another)
        mine, theirs = self.snapshot(), other.snapshot()
        formats = sorted({*self.slice_formats, *other.slice_formats})
        if len(formats) > 1:
            format_1.refuse_split_slices(mine.accumulator, theirs.accumulator)
        labelled = mine.accumulator + theirs.accumulator
        are_all = mine.are_all_predictions or theirs.are_all_predictions
        parts = [run._all_predictions() if are_all else run.predictions for run in (mine, theirs)]
        predictions = parts[0] + parts[1] if parts[0] and parts[1] else parts[0] or parts[1]
        for groups in (each for each in (labelled, predictions) if isinstance(each, Grouped)):
            if groups.timeline.timezone != theirs.accumulator.timeline.timezone:
                # Hours of two zones roll up to days in UTC, whichever state is named first.
                groups.timeline = replace(groups.timeline, timezone=None)
        are_alike = _given(self.flags) == _given(other.flags) and not (self.joiner or other.joiner)
        run = Run(
            labelled,
            mine.account.merge(theirs.account),
            self.cursor + other.cursor,
            formats,
            predictions,
            are_all,
            self.has_labels or other.has_labels,
            self.flags if are_alike else None,
            self.is_resumed or other.is_resumed,
        )
        run.keep_labelled_panes()
        return run

    def keep_labelled_panes(self) -> None:
        """Where no row waits, --keep counts from the newest labelled pane, however old that is."""
        labelled, kept = self.accumulator, self.accumulator.timeline.panes_kept
        if kept and isinstance(labelled, Grouped) and isinstance(self.predictions, Grouped):
            newest = labelled.flushed().table.keys.newest
            labelled.hold(self.predictions.hold(None if newest is None else newest - kept + 1))

    def row_counts(self) -> RowCounts:
        return self.full_account().row_counts()

    def subject(self) -> Subject:
        return Subject(self.cursor.names, self.label_cursor.names, self.flags or {})

    def to_bytes(self, private: bool = True) -> bytes:
        """Without `private`, only what a merge needs: no waiting id, file name or flag."""
        if not private:
            public = self.snapshot()
            public.account.columns, public.cursor = {}, self.cursor.anonymous()
            return public.to_bytes()
        joiner = self.joiner and self.joiner.to_state()
        own = joiner.pop("of") if joiner else self.accumulator.to_state()
        account = to_tree(replace(self.account, lost=tuple(self.account.row_counts().lost)))
        replay = {
            "account": account,
            "lost": account.pop("lost"),  # apart, for earlier releases to pass over
            "cursor": self.cursor.to_state(),
            "label_cursor": self.label_cursor.to_state(),
            "slice_formats": self.slice_formats,
            "predictions": self.predictions and self.predictions.to_state(),
            "are_all_predictions": self.are_all_predictions,
            "has_labels": self.has_labels,
            "flags": self.flags,
            "is_resumed": self.is_resumed,
            "joiner": joiner,
            "clock": to_tree(self.clock),
            "monitor": to_tree(self.monitor),
            "parts": list(self.parts),
        }
        # The top of the tree is what `streamevals.load` gives.
        if not self.has_labels and self.predictions:
            top, replay["accumulator"] = replay.pop("predictions"), own
        elif self.joiner and (whole := self.joiner.accumulator) is not self.accumulator:
            top, replay["accumulator"] = whole.to_state(), own
        else:
            top = own
        return pack({"accumulator": top, "replay": replay})

    def save(self, path: FilePath) -> None:
        write_atomically(path, self.to_bytes())

    @staticmethod
    def from_bytes(data: bytes) -> "Run":
        """Also opens a state saved from Python, whose rows all count as used."""
        tree = unpack(data)
        with damage_as_state_error():
            if "replay" not in tree:
                return _of_python(restore(tree["accumulator"]))
            replay, joiner = tree["replay"], None
            if "sources" in replay:
                replay = format_1.upgraded(replay)
            own, has_labels = (
                replay.get("accumulator", tree["accumulator"]),
                replay.get("has_labels", True),
            )
            predictions = replay.get("predictions", None if has_labels else tree["accumulator"])
            if replay["joiner"] is not None:
                joiner = restore(replay["joiner"] | {"kind": "LabelJoiner", "of": own})
            run = Run(
                joiner.closed if joiner else restore(own),
                from_tree(Account, replay["account"] | {"lost": replay.get("lost", [])}),
                FileCursor.from_state(replay["cursor"]),
                from_tree(list[int], replay["slice_formats"]),
                predictions and restore(predictions),
                from_tree(bool, replay.get("are_all_predictions", False)),
                from_tree(bool, has_labels),
                None if replay["flags"] is None else dict(replay["flags"]),
                from_tree(bool, replay["is_resumed"]),
                FileCursor.from_state(replay["label_cursor"]),
                joiner,
                from_tree(LogClock, replay["clock"]),
                MonitorNotes.from_state(replay["monitor"]),
                from_tree(tuple[str, ...], replay.get("parts", [])),
            )
            run._check_restored()
            lacked_labels = any(run.account.skipped[why] for why in _FOR_WANT_OF_A_LABEL)
            if "has_labels" not in replay and lacked_labels and not joiner:
                # The release that saved it did not count those predictions.
                run.predictions, run.are_all_predictions = with_gaps(run._all_predictions()), True
            return run

    def _check_restored(self) -> None:
        account = self.account
        counts = [
            account.read,
            account.used,
            account.labels_read,
            account.defaulted,
            *account.panes.values(),
            *(group.rows for group in account.lost),
        ]
        counts += [*account.skipped.values(), *account.unused_labels.values()]
        json.dumps(self.flags)  # they hold no array
        self.monitor.check(self.accumulator)
        if self.predictions is not None or self.are_all_predictions:
            predictions_of(self.accumulator.blank()).merge(self._all_predictions().blank())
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


def _of_python(saved: "Accumulator[Any] | LabelJoiner") -> Run:
    if isinstance(saved, Accumulator):
        return Run(saved, Account(saved.n, saved.n))
    predictions, labels = saved.outcomes[:2]
    return Run(
        saved.closed, Account(sum(predictions), labels_read=sum(labels)), joiner=saved
    ).snapshot()


def differing_flags(
    ours: Mapping[str, Any] | None, theirs: Mapping[str, Any] | None, names: Iterable[str]
) -> dict[str, tuple[Any, Any]]:
    """The two values of each of these that differs, if both runs remember their flags."""
    if not (ours and theirs):
        return {}
    pairs = {name: (ours.get(name), theirs.get(name)) for name in names}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def _given(flags: dict[str, Any] | None) -> dict[str, Any] | None:
    """A flag that an earlier release did not have is one that was not given."""
    return flags and {name: value for name, value in flags.items() if value is not None}
