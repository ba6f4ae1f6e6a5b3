import ipaddress

import numpy as np
import pyarrow as pa
import pytest


@pytest.fixture(scope="session")
def rows():
    """Sorted by label, so that partitions hold one class; more distinct scores than bins."""
    random, n = np.random.default_rng(0), 30_000
    label = np.sort(random.integers(2, size=n))
    return pa.table(
        {
            "label": label,
            "score": random.beta(2 + label, 3 - label),
            "weight": random.random(n),
            "unused": pa.nulls(n, pa.string()),
        }
    )


@pytest.fixture(scope="session")
def listening():
    """The addresses that this process and its descendants listen on, as ip_address objects."""

    def addresses():
        import psutil

        us = psutil.Process()
        family = {us.pid, *(child.pid for child in us.children(recursive=True))}
        found = {
            ipaddress.ip_address(socket.laddr.ip)
            for socket in psutil.net_connections("tcp")
            if socket.pid in family and socket.status == psutil.CONN_LISTEN
        }
        return {getattr(address, "ipv4_mapped", None) or address for address in found}

    return addresses
