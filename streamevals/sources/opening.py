"""The files and streams that arguments stand for. A library is loaded only once it is needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from streamevals.errors import InputError
from streamevals.logs import Log, find_logs
from streamevals.logs.finding import table_kind
from streamevals.sources.stream import Access, Stream
from streamevals.sources.urls import DATABASES, scheme_of
from streamevals.state.files import FilePath
from streamevals.stores import store_path


@dataclass(frozen=True)
class Found:
    files: list[Log]
    streams: list[Stream]


def find_sources(
    arguments: Sequence[str],
    access: Access,
    state: FilePath | None = None,
    missing_ok: bool = False,
) -> Found:
    """Each once. The state may lie among the logs."""
    names, streams = [], []
    for argument in dict.fromkeys(arguments):
        if stream := _stream_at(argument, access):
            streams.append(stream)
        elif scheme_of(argument) != "kafka":
            names.append(argument)
        elif not missing_ok:
            raise InputError(f"There is no topic at {argument}.")
    own = state and (store_path(state) or Path(state).absolute())
    logs = find_logs(names, missing_ok)
    files = [log for log in logs if (log.remote.path if log.remote else log.path) != own]
    return Found(files, distinct(streams))


def distinct(streams: Sequence[Stream]) -> list[Stream]:
    found: dict[str, Stream] = {}
    for stream in streams:
        first = found.setdefault(stream.position.identity, stream)
        is_same_query = first is stream and stream.position.place in {
            other.position.place for other in found.values() if other is not stream
        }
        if is_same_query:
            del found[stream.position.identity]
        elif first.position != stream.position:
            raise InputError(f"{stream.name} is {first.name}, or a copy of it. Name only one.")
    return list(found.values())


def _stream_at(argument: str, access: Access) -> Stream | None:
    scheme = scheme_of(argument)
    if scheme in DATABASES:
        from streamevals.sources.sql import Query

        return Query(argument, access.query or "")
    if scheme == "kafka":
        from streamevals.sources.kafka import Topic

        topic = Topic(argument, access.kafka)
        return topic if topic.position.stop else None
    place = store_path(argument) or Path(argument).absolute()
    try:
        kind = table_kind(place, type(place).is_dir) if argument != "-" and place.is_dir() else None
    except OSError as error:
        raise InputError(f"{argument} cannot be read: {error.strerror}.") from None
    if kind == "Delta":
        from streamevals.sources.delta import DeltaTable

        return DeltaTable(argument, place)
    is_metadata = place.parent.name == "metadata" and place.name.endswith(".metadata.json")
    if kind == "Iceberg" or is_metadata:
        from streamevals.sources.iceberg import IcebergTable

        return IcebergTable(argument, place)
    return None
