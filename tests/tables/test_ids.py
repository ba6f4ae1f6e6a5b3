from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

from streamevals.tables.arrays import unwrapped
from streamevals.tables.ids import parse_ids

KEPT = ["007", "7.5", "1.2.0", "a.0", "12e34", "07.0", "1.5e+00"]


@pytest.mark.parametrize(
    ("column", "ids"),
    [
        (["7.0", "-7.00", "1e+05", "1.2345678E7"], ["7", "-7", "100000", "12345678"]),
        (KEPT, KEPT),
        ([7.0, 1e15], ["7", str(10**15)]),
        ([Decimal("7.00"), Decimal(10**20)], ["7", str(10**20)]),
        (pa.array([UUID(int=9).bytes], pa.uuid()), [str(UUID(int=9))]),
        (pa.array([UUID(int=9).bytes], pa.binary(16)), [str(UUID(int=9))]),
    ],
)
def test_spellings(column, ids):
    parsed = parse_ids(unwrapped(pa.array(column)))
    assert (parsed.values.to_pylist(), parsed.faults) == (ids, [])


@pytest.mark.parametrize(
    "column",
    [[2.0**53], pa.array([2**24], pa.float32()), ["1.23457E+11"], ["1.2345678901234568e+17"]],
)
def test_an_id_that_has_lost_digits_is_invalid(column):
    [(rows, fault)] = parse_ids(pa.array(column)).faults
    assert rows.all() and "lost digits" in fault
