"""Single values as text, for tables and messages alike."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import datetime


def printable(text: object) -> str:
    """With line breaks and terminal escapes spelled out."""
    text = str(text)
    return text if text.isprintable() else repr(text)[1:-1]


def number(value: float) -> str:
    """Four decimals for a score; six digits at the most for anything.

    >>> [number(value) for value in (0.93931, 1234.567, 3e-7, float("nan"))]
    ['0.9393', '1,234.6', '3.000e-07', '-']
    """
    size = abs(value)
    if 1e-3 <= size < 10 or not size:
        return f"{value:.4f}"
    if 10 <= size < 1e9:
        return f"{value:,.{max(0, 4 - int(math.log10(size)))}f}"
    return "-" if math.isnan(value) else f"{value:.3e}"


def count(weight: float) -> str:
    return f"{weight:,.0f}" if float(weight).is_integer() and weight < 1e15 else number(weight)


def parts_of(values: Sequence[float]) -> list[str]:
    """Signed, and with the decimals of the largest, so that a trifle reads as one.

    >>> parts_of([-0.03271, 3e-5, 0.0064]), parts_of([2e-5, 3e-9])
    (['-0.0327', '0.0000', '+0.0064'], ['+0.000020', '0.000000'])
    """
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0) or 1
    digits = math.floor(math.log10(largest))
    decimals = max(4 - max(digits, 0), 1 - digits, 0)
    if abs(digits) > 8:
        return [number(value) for value in values]
    texts = ["-" if math.isnan(value) else f"{value:+,.{decimals}f}" for value in values]
    return [text[1:] if text[1:] and not text.strip("+-0.") else text for text in texts]


def finite_or_none(value: float) -> float | None:
    """For strict JSON."""
    return value if math.isfinite(value) else None


def span(low: float, high: float) -> str:
    return f"{number(low)} to {number(high)}"


def slice_text(value: str | None) -> str:
    return "(missing)" if value is None else value


def key_text(key: Mapping[str, str | None]) -> str:
    return " ".join(f"{name}={slice_text(value)}" for name, value in key.items())


def timestamp(time: datetime) -> str:
    """ISO 8601, with the time's own offset from UTC."""
    return time.isoformat(timespec="seconds").replace("+00:00", "Z")


def without_secrets(text: str) -> str:
    """
    >>> without_secrets("no postgresql://me:p@ss@db/ml?sslpassword=x&sslmode=require here")
    'no postgresql://me:***@db/ml?sslpassword=***&sslmode=require here'
    """
    text = re.sub(r"(\w\w:/+[^\s:/@]*:)\S*@", r"\1***@", text)
    return re.sub(r"(?i)([?&][\w.-]*(password|secret|token|sig|signature)=)[^&\s]*", r"\1***", text)
