import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "streamevals"
# Each may import from those before it.
LAYERS = [
    "errors",
    "caching",
    "columns",
    "formatting",
    "parallel",
    "stores",
    "state",
    "statistics",
    "inputs",
    "tasks",
    "metrics",
    "groups",
    "results",
    "render",
    "accumulators",
    "decisions",
    "tables",
    "logs",
    "joining",
    "integrations",
    "sources",
    "replay",
    "monitor",
    "__init__",
    "cli",
    "__main__",
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    backward = []
    for path in PACKAGE.rglob("*.py"):
        own = LAYERS.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
        for name in imports(path):
            package, layer, *_ = [*name.split("."), "__init__"]
            layer = layer if layer in LAYERS else "__init__"
            if package == "streamevals" and LAYERS.index(layer) > own:
                backward.append(f"{path.relative_to(PACKAGE)} imports {name}")
    assert backward == []


@pytest.mark.parametrize(
    "code, allowed",
    [
        ("import streamevals", {"numpy"}),
        ("import streamevals.cli.show, streamevals.cli.merge", {"numpy", "click"}),
    ],
)
def test_start_up_is_light(code, allowed):
    heavy = {"numpy", "click", "duckdb", "pyarrow", "pandas", "scipy", "rich", "jinja2", "plotly"}
    probe = f"import sys; {code}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert heavy & set(loaded) == allowed
