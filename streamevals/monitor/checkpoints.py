"""Saving the state as often as is cheap."""

import time as clock

from streamevals.errors import StateError
from streamevals.replay.run import Run
from streamevals.state.files import FilePath

_CHEAP_SECONDS = 0.05
_SHARE_OF_TIME = 0.1  # the most that dearer saves may take
_LONGEST_REST = 60


class Checkpoints:
    def __init__(self, path: FilePath) -> None:
        self.path, self.is_behind = path, True
        self.error: str | None = None  # of the last try
        self.saved_at: float | None = None
        self._due = 0.0

    def save(self, run: Run, at_once: bool = False) -> None:
        """If it is behind. After a failure the last good state stays."""
        start = clock.monotonic()
        if not self.is_behind or (start < self._due and not at_once):
            return
        try:
            run.save(self.path)
        except (OSError, StateError) as error:
            self.error = f"The state cannot be saved: {getattr(error, 'strerror', None) or error}"
        else:
            self.error, self.is_behind, self.saved_at = None, False, clock.time()
        cost = clock.monotonic() - start
        self._due = start + min(cost / _SHARE_OF_TIME, _LONGEST_REST) * (cost > _CHEAP_SECONDS)
