"""Small immutable values that summarize rows and merge. All arithmetic on rows lives here."""

from collections.abc import Callable
from typing import Any, Protocol, Self


class Statistic(Protocol):
    """What every statistic offers. Its class, called with no rows, is the empty element."""

    @property
    def merge(self) -> Callable[..., Self]:
        """`merge(*others)` is the statistic of all their rows together."""

    def to_state(self) -> Any:
        """Plain values and arrays that `restore` takes."""

    def restore(self, state: Any) -> Self:
        """A statistic with this one's options and the saved rows. Raises on impossible values."""
