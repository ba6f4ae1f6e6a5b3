"""Objects in S3, Google Cloud Storage and Azure, by pyarrow.fs, which is loaded only for them."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from streamevals.errors import InputError
from streamevals.formatting import without_secrets

CONNECT_SECONDS, SILENT_SECONDS, ATTEMPTS = 5, 10, 3
_URL = re.compile(r"(s3a?|gs|abfss?)://([^/]*)(.*)", re.DOTALL)


@dataclass(frozen=True)
class StorePath:
    """As much of a `Path` as a store has. A failure is an OSError that names the URL."""

    scheme: str
    bucket: str
    key: str  # with no slash at either end

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket}/{self.key}"

    def __truediv__(self, name: str) -> "StorePath":
        return replace(self, key=f"{self.key}/{name}".strip("/"))

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def parent(self) -> "StorePath":
        return replace(self, key=self.key.rpartition("/")[0])

    @property
    def filesystem(self) -> Any:
        settings = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
        return _filesystem(self.scheme, self.bucket, settings)

    @property
    def inner(self) -> str:
        """The path within `filesystem`. Azure's URLs have container@account for a bucket."""
        return f"{self.bucket.partition('@')[0]}/{self.key}".rstrip("/")

    @contextmanager
    def asking(self) -> Iterator[Any]:
        """Gives the filesystem."""
        from pyarrow import ArrowException

        try:
            yield self.filesystem
        except (OSError, ArrowException) as error:
            if getattr(error, "filename", None):
                raise
            code = getattr(error, "errno", None) or errno.EIO
            why = os.strerror(code) if code == errno.ENOENT else without_secrets(str(error))
            raise OSError(code, why.rstrip(". "), str(self)) from None

    def info(self) -> Any:
        with self.asking() as store:
            return store.get_file_info(self.inner)

    def is_dir(self) -> bool:
        return bool(self.info().type.name == "Directory")

    def has_objects_below(self) -> bool:
        with suppress(OSError):  # as where a store has real folders
            return bool(self.listing(recursive=False))
        return False

    def listing(self, recursive: bool) -> dict["StorePath", Any]:
        """The `FileInfo` of all that is below it. Arrow asks for every page."""
        from pyarrow.fs import FileSelector

        with self.asking() as store:
            found = store.get_file_info(FileSelector(self.inner, True, recursive))
        found.sort(key=lambda info: info.is_file)  # an object may have the name of a prefix
        return {replace(self, key=info.path.partition("/")[2]): info for info in found}

    def iterdir(self) -> Iterator["StorePath"]:
        return iter(self.listing(recursive=False))

    @contextmanager
    def open(self) -> Iterator[Any]:
        with self.asking() as store, store.open_input_file(self.inner) as file:
            yield file

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return bytes(file.read())


AnyPath = Path | StorePath


def store_path(name: str | os.PathLike[str]) -> StorePath | None:
    """None unless it is the URL of an object or a prefix."""
    if not (url := _URL.fullmatch(os.fspath(name))):
        return None
    has_keys = "@" in url[2] and not url[1].startswith("abfs")
    if has_keys or ":" in url[2] or re.search(r"\?\w+=", url[0]):
        raise InputError(
            f"A {url[1]}:// URL takes no keys or options. Give them in the store's own "
            "environment variables, such as AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL."
        )
    return StorePath(url[1], url[2], url[3].strip("/"))


def s3_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


@lru_cache(maxsize=32)
def _filesystem(scheme: str, bucket: str, settings: object) -> Any:
    """One client for as long as the `settings` last, so that its connections are used again."""
    from pyarrow import fs

    if scheme == "gs":  # which would go on trying for 15 minutes
        return fs.FileSystem.from_uri(f"gs://{bucket}?retry_limit_seconds=30")[0]
    if scheme.startswith("abfs"):
        return fs.FileSystem.from_uri(f"{scheme}://{bucket}")[0]
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return fs.S3FileSystem(
        region=region or (None if s3_endpoint() else fs.resolve_s3_region(bucket)),
        endpoint_override=s3_endpoint(),
        connect_timeout=CONNECT_SECONDS,
        request_timeout=SILENT_SECONDS,
        retry_strategy=fs.AwsStandardS3RetryStrategy(ATTEMPTS),
    )
