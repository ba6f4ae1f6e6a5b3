"""What a page is about, beyond what its figures tell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Subject:
    """Files are as the user named them. The page gives only the last part of each."""

    logs: Sequence[str] = ()
    label_logs: Sequence[str] = ()
    flags: Mapping[str, Any] = field(default_factory=dict)  # of the replay, as its state has them
    where: Sequence[str] = ()
    last: str | None = None
    reference: str | None = None
