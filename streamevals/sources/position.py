"""How far a table or a topic has been counted."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Position:
    name: str  # with no host or folder
    place: str  # a hash of where it was
    identity: str  # the same wherever it moves, and not for another that is made in its place
    # By partition, the first offset counted and the one after the last. A table has one partition,
    # whose offsets are its versions or their times.
    start: dict[str, int] = field(default_factory=dict)
    stop: dict[str, int] = field(default_factory=dict)
    mark: str = ""  # tells this history from another with the same offsets

    def __post_init__(self) -> None:
        if self.start.keys() != self.stop.keys() or not all(
            0 <= self.start[key] <= stop < 2**63 for key, stop in self.stop.items()
        ):
            raise ValueError("a stream's offsets are impossible")

    def overlaps(self, other: "Position") -> bool:
        return self.identity == other.identity and any(
            max(self.start[key], other.start[key]) < min(self.stop[key], other.stop[key])
            for key in self.stop.keys() & other.stop.keys()
        )

    def is_in(self, other: "Position") -> bool:
        return all(
            self.identity == other.identity
            and other.start.get(key, stop) <= self.start[key]
            and stop <= other.stop.get(key, 0)
            for key, stop in self.stop.items()
            if self.start[key] < stop
        )
