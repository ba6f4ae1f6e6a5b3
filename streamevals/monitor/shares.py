"""Whether clearly too many of the recent rows have gone wrong in some way, without flapping."""

import math

from streamevals.replay.notes import FaultCount

_BEYOND_DOUBT = math.log(1e5)  # a log-likelihood ratio
_MOST_ROWS_WEIGHED = 100_000  # so that a long calm cannot hide a burst
_FEWEST_USUAL_ROWS = 30
_CALM_SECONDS = 300


class Share:
    """Rows are gathered until their share of bad ones is clearly over the limit, or under it.

    With no fixed `limit`, that lies halfway from the `usual` share to all of them.
    """

    def __init__(
        self, limit: float | None, usual: FaultCount, is_firing: bool, silence: float, now: float
    ) -> None:
        self._limit, self.usual, self._calm = limit, usual, min(silence, _CALM_SECONDS)
        self.is_over = is_firing
        self.recent = FaultCount()  # the rows that last showed it to be over
        self._gathered, self._since_bad = FaultCount(), FaultCount()
        self._gathered_at, self._bad_at, self._cleared_at = now, now, -math.inf
        self._has_relapsed, self._faults = False, 0

    def add(self, rows: int, bad: int, now: float, patience: float = 0, faults: int = 0) -> None:
        """`bad` may be negative, for earlier rows that came right within the `patience`.

        If the bad rows come from fewer `faults`, they are only as much evidence as those.
        """
        gathered = self._gathered
        self._gathered_at = self._gathered_at if gathered.rows else now
        self._faults = faults + (self._faults if gathered.rows else 0)
        gathered.rows, gathered.bad = gathered.rows + rows, gathered.bad + bad
        rows, bad = gathered.rows, min(max(gathered.bad, 0), gathered.rows)
        if not rows or now - self._gathered_at < patience:
            return
        limit = self._limit or (1 + self.usual.bad / max(self.usual.rows, 1)) / 2
        if self._limit is None and (self.usual.rows < _FEWEST_USUAL_ROWS or limit == 1):
            self._learn(rows, bad)
            return
        sides = (bad, rows * limit), (rows - bad, rows * (1 - limit))
        worth = min(self._faults / bad, 1) if self._faults and bad > rows * limit else 1  # of a row
        is_clear = worth * sum(n * math.log(n / usual) for n, usual in sides if n) > _BEYOND_DOUBT
        if is_clear and bad > rows * limit:
            self._has_relapsed |= not self.is_over and now - self._cleared_at < self._calm
            self.is_over, self._bad_at, self._gathered = True, now, FaultCount()
            self.recent, self._since_bad = FaultCount(rows, bad), FaultCount(rows, bad)
        elif is_clear or worth * rows > _MOST_ROWS_WEIGHED:
            self._learn(rows, bad)
            if self.is_over and is_clear:
                self._recover(rows, bad, limit, now)

    def _learn(self, rows: int, bad: int) -> None:
        self._gathered = FaultCount()
        if not self.is_over:
            self.usual.rows, self.usual.bad = self.usual.rows + rows, self.usual.bad + bad

    def _recover(self, rows: int, bad: int, limit: float, now: float) -> None:
        """Once good rows far outweigh the last bad ones, or have come alone for a while."""
        since = self._since_bad = FaultCount(self._since_bad.rows + rows, self._since_bad.bad + bad)
        is_outweighed = since.bad < since.rows * limit / 4 and not self._has_relapsed
        if is_outweighed or now - self._bad_at >= self._calm:
            self.is_over, self._has_relapsed, self._cleared_at = False, False, now
