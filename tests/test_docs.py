"""The examples in the README and docs/ run, and print what the page says that they do."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from streamevals.metrics import METRICS
from streamevals.metrics.lookup import OTHER_NAMES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|pycon|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.M | re.S)


def marked(page):
    is_heavy = page.read_text(encoding="utf-8").startswith("<!-- heavy -->")
    return pytest.param(page, id=page.name, marks=[pytest.mark.heavy] * is_heavy)


@pytest.mark.parametrize("page", [marked(p) for p in PAGES if BLOCK.search(p.read_text("utf-8"))])
def test_examples(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {"__name__": "example"}
    for language, code, shown in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "sh":
            done = subprocess.run(
                ["bash", "-ec", code], capture_output=True, text=True, timeout=300
            )
            assert done.returncode == 0, code + done.stderr
            printed = done.stdout + done.stderr
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
            printed = capsys.readouterr().out
        else:
            test = doctest.DocTestParser().get_doctest(code, names, page.name, None, 0)
            assert not doctest.DocTestRunner().run(test, clear_globs=False).failed
            names, printed = test.globs, ""
        for piece in re.split(r"\.\.\.|\n", shown):
            assert piece.strip() in printed, f"{code}\nprinted\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_table_of_metrics_follows_their_declarations():
    page = (ROOT / "docs/metrics.md").read_text(encoding="utf-8")
    rows = [
        f"| `{name}` | {m.meaning} | {m.better or ''} | {'yes' * bool(m.interval)} |"
        for name, m in METRICS.items()
    ]
    rows += [f"`{name}`" for name in OTHER_NAMES]
    assert [row for row in rows if row not in page] == []
