"""What Delta and Iceberg share: a table is a history of commits that add and remove files."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streamevals.logs import Log
from streamevals.sources.position import Position
from streamevals.sources.problems import note
from streamevals.sources.stream import ChangedError, Stream, hashed
from streamevals.stores import AnyPath


@dataclass(frozen=True)
class Commit:
    name: str
    added: dict[Hashable, Any]  # files, each known by its path and the deletes that apply to it
    removed: set[Hashable]
    changes_rows: bool  # unlike a compaction


class LakeTable(Stream):
    def _at(self, root: AnyPath, identity: str, version: int, mark: str) -> None:
        place = hashed(str(root.resolve() if isinstance(root, Path) else root))
        self.position = Position(root.name, place, identity, {"": 0}, {"": version + 1}, mark)

    @abstractmethod
    def _commits_after(self, before: Position) -> Iterator[Commit]:
        """In order. A ChangedError if the table's history does not lead from there."""

    @abstractmethod
    def _log_of(self, files: Sequence[Any]) -> Log: ...

    def after(self, before: Position, allow_repeats: bool) -> tuple[Log | None, Position]:
        if (before.stop, before.mark) == (self.position.stop, self.position.mark):
            return None, self.position
        try:
            files = self._new_files(list(self._commits_after(before)), allow_repeats)
            return self._log_of(files) if files else None, self.position
        except ChangedError:
            if not allow_repeats:
                raise
            note(f"{self.name} cannot go on from what was counted, so all its rows count again.")
            return self.log(), self.position

    def _new_files(self, commits: Sequence[Commit], allow_repeats: bool) -> list[Any]:
        """Those that hold just the rows that have come. Some may since have been compacted."""
        new: dict[Hashable, Any] = {}
        changed = _changed_files(commits) if allow_repeats else set()
        for commit in commits:
            has_counted_rows = not commit.removed <= new.keys()
            if has_counted_rows and commit.changes_rows and not allow_repeats:
                fault = f"had counted rows deleted or rewritten in {commit.name}"
                raise ChangedError(self.name, fault, "every file written since")
            # A compaction's files replace the new ones that went into it, if they hold no counted
            # row, or if some will be rewritten and so bring those new rows again.
            is_replacing = not (has_counted_rows and changed.isdisjoint(commit.added))
            if commit.changes_rows or (is_replacing and commit.removed & new.keys()):
                for key in commit.removed:
                    new.pop(key, None)
                new |= commit.added
        return list(new.values())


def _changed_files(commits: Sequence[Commit]) -> set[Hashable]:
    """Those that a delete or an update removes, and those that were compacted into such files."""
    changed: set[Hashable] = set()
    for commit in reversed(commits):
        if commit.changes_rows or not changed.isdisjoint(commit.added):
            changed |= commit.removed
    return changed
