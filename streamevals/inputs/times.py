"""Times as seconds since the epoch. A time with no zone is in `zone`, by default UTC."""

import re
import time as clock
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from streamevals.columns import Array, Coded
from streamevals.inputs.arrays import Column, as_column
from streamevals.inputs.bad_row import BadRow
from streamevals.inputs.categories import as_coded, in_use, refusal
from streamevals.inputs.numbers import FAST_NUMBERS, first_bad_row
from streamevals.inputs.zones import utc_offsets

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EARLIEST, LATEST = -3e10, 1e11  # the years 1019 and 5138; milliseconds since 1973 lie beyond
FURTHEST_AHEAD = 86_400  # of the clock, where a later time would age out every pane
_NOT_A_TIME = "is not a time. Pass datetimes, ISO 8601 text or seconds since the epoch."
_YEAR, _MONTH, _DAY = r"(19[7-9]|20\d)\d", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_HOUR = r"([01]\d|2[0-3])"
_DATE_DIGITS = re.compile(rf"{_YEAR}{_MONTH}({_DAY}{_HOUR}?)?|\d\d{_MONTH}{_DAY}{_HOUR}[0-5]\d")
_ZONED_TYPE = re.compile(r"tz=|time_zone='")  # as Arrow and polars print one


@dataclass(frozen=True)
class Instants:
    """Times whose zone has been applied already, which a bare datetime64 cannot say."""

    utc: Array


def spells_date(number: float) -> bool:
    """Whether it reads as 202403, 20240301, 2024030110 or 2403011015, and is no recent epoch."""
    if number % 1 != 0 or 1e9 < number < clock.time() + FURTHEST_AHEAD:
        return False
    return _DATE_DIGITS.fullmatch(str(int(number))) is not None


def as_seconds(data: Any, rows: int, zone: str | None = None) -> Array:
    if isinstance(data, Instants):
        return as_seconds(data.utc, rows)
    column = as_column(data, "time", rows)
    if isinstance(column, Coded) or column.dtype.kind not in "Mfiu":
        seconds = _one_by_one(column, zone)
    elif column.dtype.kind == "M":
        micros = column.astype("M8[us]", copy=False).view(np.int64)
        seconds = micros / 1e6
        if zone and not _has_zone(data):
            seconds -= utc_offsets(micros // 10**6, zone)
    else:
        seconds = column.astype(np.float64, copy=False)
        sample = seconds[:: rows // 8 + 1].tolist()
        if sample and all(map(spells_date, sample)):
            raise BadRow("time", 0, f"{sample[0]:.0f} looks like a date, and {_NOT_A_TIME}")
    if rows and not EARLIEST < seconds.min() <= seconds.max() < LATEST:
        usable = (seconds > EARLIEST) & (seconds < LATEST)
        if not isinstance(column, Coded) and column.dtype.kind == "M":
            row = int(usable.argmin())
            raise BadRow("time", row, f"{column[row]} {_NOT_A_TIME}")
        problem = "is not a time in seconds since the epoch. Divide milliseconds by 1,000."
        raise first_bad_row(seconds, usable, "time", problem)
    return seconds


def _has_zone(data: Any) -> bool:
    """Whether a library's column has one. As datetime64, its times are then in UTC."""
    kinds = (getattr(data, name, None) for name in ("dtype", "type", "schema"))
    return any(getattr(kind, "tz", None) or _ZONED_TYPE.search(str(kind)) for kind in kinds)


def _one_by_one(column: Column, zone: str | None) -> Array:
    if not isinstance(column, Coded) and any(getattr(t, "fold", 0) for t in column.tolist()):
        # Python holds the two passes of a repeated hour equal, so they must not share a code.
        column = Coded(column.tolist(), np.arange(len(column)))
    column = as_coded(column, "time")
    seconds = np.zeros(len(column.values))
    for code in in_use(column):
        found = fast_seconds(column.values[code], zone)
        if found is None:
            raise refusal(column, code, "time", _NOT_A_TIME)
        seconds[code] = found
    return seconds.take(column.codes)


def fast_seconds(time: Any, zone: str | None = None) -> float | None:
    """One time, or None if it is anything else."""
    try:
        if type(time) in FAST_NUMBERS:
            if spells_date(float(time)):
                return None
        else:
            time = getattr(time, "start_time", time)  # of a pandas period
            if isinstance(time, np.datetime64):
                time = time.astype("M8[us]").item()
            if isinstance(time, str) or type(time) is date:
                time = datetime.fromisoformat(str(time))
            if not isinstance(time, datetime) or time != time:
                return None
            if time.tzinfo is None:  # not by `replace`, with which pandas moves a skipped hour
                time = datetime.combine(time, time.time(), ZoneInfo(zone) if zone else UTC)
            # Through the base class, as pandas would round nanoseconds up into the next pane.
            time = datetime.timestamp(time)
    except (ValueError, OverflowError):
        return None
    return float(time) if EARLIEST < time < LATEST and type(time) is not bool else None


def as_datetime(seconds: float, zone: str | None = None) -> datetime:
    time = EPOCH + timedelta(seconds=seconds)
    return time.astimezone(ZoneInfo(zone)) if zone else time
