"""The flags that databases and Kafka need."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from streamevals.cli.flags import Text, flag
from streamevals.errors import InputError
from streamevals.sources.stream import Access
from streamevals.sources.urls import DATABASES, scheme_of

_KEY = re.compile(r"[a-z][a-z0-9_.]*")


@dataclass(frozen=True)
class SourceFlags:
    query: Annotated[Text, flag("SQL", "The rows of a postgresql:// or sqlite:/// log.")] = None
    label_query: Annotated[Text, flag("SQL", "The rows of such a URL in --labels.")] = None
    kafka_config: Annotated[
        Text, flag("FILE", "Kafka client settings, as for TLS and SASL: lines of key=value.")
    ] = None

    def access(
        self, logs: Sequence[str], labels: Sequence[str] | None, follows: bool = False
    ) -> tuple[Access, Access]:
        """To the logs and to the labels. A run that `follows` them must tell which rows are new."""
        sides = ("--query", self.query, logs), ("--label-query", self.label_query, labels or ())
        for name, query, arguments in sides:
            has_database = bool({*map(scheme_of, arguments)} & {*DATABASES})
            if has_database and follows:
                raise InputError(
                    "A query cannot be resumed or monitored: nothing tells which of its rows are "
                    "new, or have changed. Replay each finished period with a WHERE and its own "
                    "--save, and merge the states."
                )
            if has_database and not query:
                raise InputError(f'A database needs {name}, such as "select * from predictions".')
            if query and not has_database:
                raise InputError(f"{name} goes with a postgresql:// or sqlite:/// URL.")
        if self.kafka_config and "kafka" not in map(scheme_of, [*logs, *(labels or ())]):
            raise InputError("--kafka-config goes with a kafka:// URL.")
        kafka = _settings_in(self.kafka_config) if self.kafka_config else {}
        return Access(self.query, kafka), Access(self.label_query, kafka)

    def repeated(self) -> list[str]:
        """As they were given."""
        given = {"--query": self.query, "--kafka-config": self.kafka_config}
        return [word for name, value in given.items() if value for word in (name, value)]


def _settings_in(file: str) -> dict[str, str]:
    settings = {}
    for number, line in enumerate(Path(file).read_text("utf-8-sig", "replace").splitlines(), 1):
        key, equals, value = map(str.strip, line.partition("="))
        if key.startswith(("#", "!")) or not line.strip():
            continue
        if not (equals and _KEY.fullmatch(key)):  # it is not quoted, since it may be a secret
            raise InputError(f"{file}, line {number} is not key=value.")
        settings[key] = value
    return settings
