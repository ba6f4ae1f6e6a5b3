"""Which kind of source a URL names."""

import re

from streamevals.errors import InputError
from streamevals.formatting import without_secrets
from streamevals.stores import store_path

DATABASES = ("postgresql", "postgres", "sqlite")
_TOPIC = re.compile(r"kafka://([^/@?]+)/([\w.-]+)/?", re.ASCII)


def scheme_of(argument: str) -> str | None:
    """None for a local name. A URL that no source takes is refused."""
    if not (url := re.match(r"([a-zA-Z][\w+.-]+)://", argument)):
        return None
    if url[1] == "kafka":
        brokers_and_topic(argument)
    elif url[1] not in DATABASES and not store_path(argument):
        raise InputError(
            f"{without_secrets(argument)} is no s3, gs, abfs, kafka, postgresql or sqlite URL. "
            "Name a local file by its path."
        )
    return url[1]


def brokers_and_topic(argument: str) -> tuple[str, str]:
    if not (url := _TOPIC.fullmatch(argument)):
        raise InputError(
            "Name a topic as kafka://HOST:PORT/TOPIC. Passwords and other settings go in a file, "
            "with --kafka-config."
        )
    return url[1], url[2]
