"""A Kafka topic of JSON messages, by confluent-kafka. No group is joined, and nothing committed."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from importlib import import_module
from itertools import compress
from typing import Any

import numpy as np

from streamevals.columns import Array
from streamevals.integrations.extras import needing
from streamevals.logs import Log
from streamevals.logs.formats.block import ParseJob, RawBlock
from streamevals.logs.formats.json_lines import parse_records, records_in
from streamevals.sources.position import Position
from streamevals.sources.problems import note
from streamevals.sources.stream import ChangedError, Stream, hashed
from streamevals.sources.urls import brokers_and_topic

_MESSAGES_A_BLOCK, _GUESSED_BYTES_A_MESSAGE = 50_000, 50
_DEFAULTS = {
    "client.id": "streamevals",
    "group.id": "streamevals",
    "socket.timeout.ms": "15000",  # which is also how long we wait
    "fetch.queue.backoff.ms": "10",  # by default it rests for a second whenever its queue is full
    "fetch.wait.max.ms": "50",
    "queued.max.messages.kbytes": "16384",
    "enable.metrics.push": "false",
    "log_level": "0",
}
# What counting each message once depends on.
_FIXED = {
    "isolation.level": "read_committed",
    "enable.auto.commit": "false",
    "enable.partition.eof": "true",
    "auto.offset.reset": "error",
    "allow.auto.create.topics": "false",
}


class Topic(Stream):
    """A topic up to its present end. If there is no such topic, its position has no partitions."""

    has_header = False

    def __init__(self, url: str, settings: Mapping[str, str]) -> None:
        secret_words = ("password", "secret", "token", "key.pem", "jaas", "oauthbearer.config")
        super().__init__(url, [v for k, v in settings.items() if any(m in k for m in secret_words)])
        brokers, self._topic = brokers_and_topic(url)
        self._settings = {**_DEFAULTS, **settings, **_FIXED, "bootstrap.servers": brokers}
        with needing("kafka"):
            import_module("confluent_kafka")
        with self.naming_faults():
            admin, self._complaints = _admin(tuple(self._settings.items()))
            self._seconds = int(self._settings["socket.timeout.ms"]) / 1000
            with self._explained(admin):
                self.position = self._position(admin, hashed(f"{brokers}/{self._topic}"))

    @contextmanager
    def _explained(self, client: Any) -> Iterator[None]:
        """A refused password shows only as a timeout. The reason comes by a callback."""
        from confluent_kafka import KafkaException

        client.poll(0)
        self._complaints.clear()
        try:
            yield
        except KafkaException as error:
            client.poll(0)
            reasons = [error.args[0].str(), *list(self._complaints.values())[:1]]
            raise OSError(". ".join(reasons)) from None

    def _position(self, admin: Any, place: str) -> Position:
        from confluent_kafka import (
            IsolationLevel,
            KafkaError,
            KafkaException,
            TopicCollection,
            TopicPartition,
        )
        from confluent_kafka.admin import OffsetSpec

        cluster = admin.list_topics(self._topic, timeout=self._seconds)
        topic, identity = cluster.topics[self._topic], hashed(f"{cluster.cluster_id}/{self._topic}")
        if topic.error and topic.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            return Position(self._topic, place, identity)
        if topic.error:
            raise KafkaException(topic.error)

        def offsets(spec: Any) -> dict[str, int]:
            answers = admin.list_offsets(
                {TopicPartition(self._topic, number): spec for number in topic.partitions},
                isolation_level=IsolationLevel.READ_COMMITTED,  # up to any open transaction
                request_timeout=self._seconds,
            )
            return {str(key.partition): answer.result().offset for key, answer in answers.items()}

        start, stop = offsets(OffsetSpec.earliest()), offsets(OffsetSpec.latest())
        mark = ""
        if cluster.controller_id in cluster.brokers:  # the client asks no other for a topic's id
            topics = TopicCollection([self._topic])
            id = (
                admin.describe_topics(topics, request_timeout=self._seconds)[self._topic]
                .result()
                .topic_id
            )
            mark = str(id) if id.get_most_significant_bits() else ""  # it is 0 before Kafka 2.8
        return Position(self._topic, place, identity, start, stop, mark)

    def log(self) -> Log:
        return self._from(self.position.start)

    def after(self, before: Position, allow_repeats: bool) -> tuple[Log | None, Position]:
        now = self.position
        is_another = before.mark and now.mark and before.mark != now.mark
        if is_another or any(now.stop.get(key, 0) < stop for key, stop in before.stop.items()):
            if not allow_repeats:
                raise ChangedError(self.name, "was made anew or cut back after it was counted")
            return self.log(), now
        counted = {key: before.stop.get(key, 0) for key in now.stop}
        if lost := sum(max(first - counted[key], 0) for key, first in now.start.items()):
            note(f"{self.name} dropped {lost:,} offsets before they were read. Those never count.")
        start = {key: max(first, counted[key]) for key, first in now.start.items()}
        log = None if start == now.stop else self._from(start)
        return log, replace(now, start=now.start | before.start, mark=now.mark or before.mark)

    def _from(self, start: Mapping[str, int]) -> Log:
        spans = {int(k): (start[k], stop) for k, stop in self.position.stop.items()}
        spans = {number: span for number, span in spans.items() if span[0] < span[1]}

        def read(paths: Sequence[str], encoding: str | None) -> Iterator[ParseJob]:
            for values, partitions, offsets in self._messages(spans):
                yield partial(self._parse, values, partitions, offsets, paths, encoding)

        messages = sum(stop - first for first, stop in spans.values())
        return self._log(read, messages * _GUESSED_BYTES_A_MESSAGE)

    def _messages(
        self, spans: Mapping[int, tuple[int, int]]
    ) -> Iterator[tuple[list[bytes | None], Array, Array]]:
        from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

        stops = np.zeros(max(spans, default=0) + 1, np.int64)
        stops[list(spans)] = [stop for _, stop in spans.values()]
        unfinished, heard = set(spans), time.monotonic()
        with closing(Consumer(self._settings)) as consumer:
            consumer.assign([TopicPartition(self._topic, p, span[0]) for p, span in spans.items()])
            while unfinished:
                messages = consumer.consume(_MESSAGES_A_BLOCK, 0.05)
                count, errors = len(messages), list(map(Message.error, messages))
                is_row = np.ones(count, bool)
                for index in compress(range(count), errors):
                    if errors[index].code() != KafkaError._PARTITION_EOF:
                        raise OSError(errors[index].str())
                    is_row[index] = False
                partitions = np.fromiter(map(Message.partition, messages), np.int64, count)
                offsets = np.fromiter(map(Message.offset, messages), np.int64, count)
                # The last offsets may be a transaction's marks, which only an EOF gets past.
                ended = set(partitions[offsets + is_row >= stops[partitions]].tolist()) & unfinished
                consumer.pause([TopicPartition(self._topic, number) for number in ended])
                unfinished -= ended
                kept = np.flatnonzero(is_row & (offsets < stops[partitions]))
                if len(kept):
                    chosen = (
                        messages if len(kept) == count else [messages[i] for i in kept.tolist()]
                    )
                    values = list(map(Message.value, chosen))
                    yield values, partitions[kept], offsets[kept]
                if len(kept) or ended:
                    heard = time.monotonic()
                elif time.monotonic() > heard + self._seconds:
                    raise OSError(f"no message has come for {self._seconds:g} s, with more to read")

    def _parse(
        self,
        values: list[bytes | None],
        partitions: Array,
        offsets: Array,
        paths: Sequence[str],
        encoding: str | None,
    ) -> RawBlock:
        def place(index: int) -> str:
            return f"{self.name}, partition {partitions[index]}, offset {offsets[index]}"

        # A tombstone is as an empty line.
        texts: list[Any] = values if all(values) else [value or b"" for value in values]
        if encoding:
            texts = [text.decode(encoding, "replace").encode() for text in texts]
        ends = np.r_[0, np.fromiter(map(len, texts), np.int64, len(texts)).cumsum()]
        return parse_records(records_in(b"".join(texts), ends, paths), paths, place, 0)


@lru_cache(maxsize=8)
def _admin(settings: tuple[tuple[str, str], ...]) -> tuple[Any, dict[int, str]]:
    """A client that a monitor keeps from poll to poll, and its last complaint of each kind."""
    from confluent_kafka.admin import AdminClient

    complaints: dict[int, str] = {}

    def complain(error: Any) -> None:
        complaints[error.code()] = error.str()

    return AdminClient({**dict(settings), "error_cb": complain}), complaints
