"""The "replay" tree of a format 1 state, in today's shape, and its spelling of slices."""

import re
from collections import defaultdict
from typing import Any

from streamevals.accumulators.grouped import Grouped
from streamevals.errors import MergeError
from streamevals.inputs.times import fast_seconds
from streamevals.inputs.zones import UTC_NAMES
from streamevals.sources.local.cursor import FileCursor
from streamevals.tables.spelling import slice_value

_BYTES_MARKED = 2**15
_WHOLE_FLOAT = re.compile(r"-?\d{1,16}\.0|-?\d(\.\d+)?e\+\d\d")


def upgraded(old: dict[str, Any]) -> dict[str, Any]:
    """Idle files are forgotten, and so examined again: some were wrongly taken for copies."""
    account, notes = dict(old["account"]), old.get("notes", {})
    labels = dict(account.pop("labels"))
    account |= {"labels_read": labels.pop("read", 0), "unused_labels": labels}
    monitor = {
        key: notes[key] for key in ("firing", "resolved", "windows", "slices") & notes.keys()
    }
    monitor["grown"] = {
        name: {"count": count, "time": time}
        for name, (count, time) in notes.get("grown", {}).items()
    }
    if amended := notes.get("amended"):
        monitor |= {"rows_in_other_slices": amended["slice"], "rows_dated_ahead": amended["time"]}
    flags = old.get("flags")
    if flags:
        flags["format_1_spelling"] = bool(flags["by"] or flags["id"])
        if flags["timezone"] in UTC_NAMES:
            flags["timezone"] = None
    return {
        "account": account,
        "cursor": _cursor(old["sources"]),
        "label_cursor": _cursor(old.get("label_sources", ())),
        "slice_formats": [1],
        "flags": flags,
        "is_resumed": bool(notes),
        "joiner": old.get("joiner"),
        "clock": {"newest": notes.get("newest_row"), "lag": notes.get("log_lag")},
        "monitor": monitor,
    }


def _cursor(sources: Any) -> dict[str, Any]:
    logs = []
    for length, ends, marks, name, path_hash, inode, stamp, gone in sources:
        has_lines = marks != [ends]
        is_cut = has_lines and length > _BYTES_MARKED  # so the last mark may be of half a line
        size, written = map(int, stamp.split()[1:] or (0, 0))
        file = {"name": name, "inode": inode, "size": size, "written": written}
        logs.append(
            {
                "length": length,
                "ends": ends,
                "checksum": None,
                "marks": "".join(marks[:-1] if is_cut else marks),
                "is_telling": len(marks) >= 4 or length >= 64,
                "may_grow": has_lines and not name.endswith((".gz", ".zst")),
                "file": file | {"path_hash": path_hash},
                "gone": gone,
                "rows": None,
            }
        )
    return FileCursor().to_state() | {"logs": logs}


def refuse_split_slices(one: object, other: object) -> None:
    """Refuse a slice that the two spell differently.

    Respelling could be wrong, since a state does not say whether its 7.0 was a number or text.
    """
    if not (isinstance(one, Grouped) and isinstance(other, Grouped)):
        return
    one.check_alike(other)
    for column in one.by:
        mine, theirs = _spellings(one, column), _spellings(other, column)
        for meaning, spellings in mine.items():
            if theirs.get(meaning, spellings) != spellings:
                first, second, *_ = sorted(map(repr, spellings | theirs[meaning]))
                raise MergeError(
                    f"A slice of {column} would split into {first} and {second}, since version "
                    "0.1.0 spelled slices otherwise. Replay the logs of the older state again."
                )


def _spellings(groups: Grouped, column: str) -> dict[object, set[str | None]]:
    """The column's values, by what they mean in either format."""
    spellings = defaultdict[object, set[str | None]](set)
    for key in groups.result(by=column).slices:
        text = slice_value(key[column] or "")
        if text and _WHOLE_FLOAT.fullmatch(text):
            text = str(int(float(text)))
        spellings[fast_seconds(text) or text].add(key[column])
    return spellings
