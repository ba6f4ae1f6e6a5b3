import importlib
import re
import sys

import pytest

from streamevals.integrations.dask import local_client


@pytest.mark.parametrize(
    ("extra", "library", "use"),
    [
        ("dask", "distributed", lambda: local_client(1).__enter__()),
        ("torch", "torch", lambda: importlib.import_module("streamevals.integrations.torch")),
        ("river", "river", lambda: importlib.import_module("streamevals.integrations.river")),
    ],
)
def test_a_missing_library_is_answered_with_the_install_command(monkeypatch, extra, library, use):
    monkeypatch.setitem(sys.modules, library, None)
    for adapter in ("river", "torch"):
        monkeypatch.delitem(sys.modules, f"streamevals.integrations.{adapter}", raising=False)
    with pytest.raises(ImportError, match=re.escape(f'pip install ".[{extra}]"')):
        use()
