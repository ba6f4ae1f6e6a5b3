"""Requests to an address that the user named: a webhook, or another monitor."""

import time as clock
from http.client import HTTPException
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

from streamevals.errors import InputError


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *_: Any, **__: Any) -> None:
        """Nothing is sent to, or taken from, an address that was not named."""


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def host_of(url: str) -> str:
    """All of an address that is safe to log, since a webhook's path is its secret."""
    try:
        parts = urlsplit(url)
        if is_url(url) and parts.hostname and parts.port != 0 and "@" not in parts.netloc:
            return parts.hostname
    except ValueError:
        pass
    raise InputError("An address must look like https://host/path, with no user name in it.")


def request(url: str, seconds: float, most_bytes: int = 0, json: bytes | None = None) -> bytes:
    """A GET, or with `json` a POST, whose answer is not read. Any failure is an OSError."""
    deadline, body = clock.monotonic() + seconds, bytearray()
    opener = build_opener(_NoRedirects, ProxyHandler({} if is_loopback(host_of(url)) else None))
    headers = {"User-Agent": "streamevals"} | ({"Content-Type": "application/json"} if json else {})
    try:
        with opener.open(Request(url, json, headers), timeout=seconds) as answer:
            while json is None and (chunk := answer.read1(2**20)):
                body += chunk
                if len(body) + (answer.length or 0) > most_bytes:
                    raise OSError(f"it is larger than {most_bytes:,} bytes")
                if clock.monotonic() > deadline:
                    raise TimeoutError("timed out")
    except (HTTPException, ValueError) as error:  # their messages may quote the address
        raise OSError(f"the exchange failed ({type(error).__name__})") from None
    return bytes(body)
