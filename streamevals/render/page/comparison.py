"""The page of a comparison and its explanation. It has no scripts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from streamevals.metrics.declaration import Direction
from streamevals.render.page.destination import write_page
from streamevals.render.page.document import filled
from streamevals.render.table import TextTable
from streamevals.state.files import FilePath


@dataclass(frozen=True)
class ComparisonPage:
    verdict: str
    conclusion: str
    about: str
    dissent: Sequence[str]
    metrics: TextTable
    # The rest is of a comparison by slices.
    sentence: str = ""
    splits: TextTable | None = None
    slices: TextTable | None = None
    effects: Sequence[float] = ()  # what each of those slices explains
    better: Direction | None = None
    notes: Sequence[str] = ()

    @property
    def bars(self) -> list[tuple[float, bool]]:
        """Each slice's effect, from -1 to 1, and whether that is for the better."""
        effects = [effect if math.isfinite(effect) else 0.0 for effect in self.effects]
        longest = max(map(abs, effects), default=0) or 1
        return [(one / longest, (one > 0) == (self.better == "higher")) for one in effects]

    def save(self, path: FilePath | None) -> str:
        """The page. With `path`, it is also written there."""
        text = filled("comparison.html.jinja", page=self)
        if path is not None:
            write_page(path, text)
        return text
