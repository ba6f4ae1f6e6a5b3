import importlib
import re
import sys

import pytest

import streamevals as se
from streamevals.integrations.dask import local_client
from streamevals.integrations.torch import all_reduce


@pytest.mark.parametrize(
    ("extra", "library", "use"),
    [
        ("dask", "distributed", lambda: local_client(1).__enter__()),
        ("torch", "torch", lambda: all_reduce(se.ROCAUC())),
        ("river", "river", lambda: importlib.import_module("streamevals.integrations.river")),
    ],
)
def test_a_missing_library_is_answered_with_the_install_command(monkeypatch, extra, library, use):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, "streamevals.integrations.river", raising=False)
    with pytest.raises(ImportError, match=re.escape(f'pip install "streamevals[{extra}]"')):
        use()
