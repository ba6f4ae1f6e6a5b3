"""The same tree gives the same files on disk and in a store."""

import pytest

import streamevals as se
from streamevals.logs import find_logs

pytestmark = pytest.mark.heavy
TREE = """a.csv a/b.csv a-b/c.csv a/_SUCCESS a/README.md a/deep/d.csv a/_skip/e.csv .old/f.csv
    _temporary/0/g.csv _temporary/0/_temporary/h.csv run[1]/i.csv run1/j.csv out.tmp/k.csv"""
ALL = "a/b.csv a/deep/d.csv a-b/c.csv a.csv run1/j.csv run[1]/i.csv"
EXPECTED = {
    "": ALL,
    "*": ALL,
    "**": ALL,
    "**/*.csv": ALL,
    "**/**/*": ALL,
    "*.csv": "a.csv",
    "a": "a/b.csv a/deep/d.csv",
    "a/": "a/b.csv a/deep/d.csv",
    "a*/": "a/b.csv a/deep/d.csv a-b/c.csv",
    "a/**/": "a/b.csv a/deep/d.csv",
    "*/deep/*.csv": "a/deep/d.csv",
    "**/deep": "a/deep/d.csv",
    "?/[a-c].csv": "a/b.csv",
    "a/README.md": "a/README.md",
    "*/README.md": "",
    "*/_skip": "a/_skip/e.csv",
    "*/_skip/*": "a/_skip/e.csv",
    "_temp*": "",
    "_temporary": "_temporary/0/g.csv",
    "_temporary/*": "_temporary/0/g.csv",
    ".o*/*.csv": ".old/f.csv",
    "run[1]": "run[1]/i.csv",
    "run[1]/*.csv": "run[1]/i.csv",
    "run[12]/*.csv": "run1/j.csv",
    "a.csv/": "",
    "a.csv/*": "",
    "none": "",
    "none/*": "",
}


@pytest.fixture(params=["disk", "store", "whole bucket"])
def tree(request, cli, s3):
    """Gives the top of a tree with these files."""

    def make(files):
        folder = "" if request.param == "whole bucket" else "t/"
        for name, content in files.items():
            (cli.write if request.param == "disk" else s3.put)(folder + name, content)
        return folder if request.param == "disk" else f"{s3.url}/{folder}"

    return make


def test_names_folders_and_globs(tree):
    top = tree(dict.fromkeys(TREE.split(), b"y,p\n"))
    found = {
        pattern: " ".join(log.name.removeprefix(top) for log in find_logs([top + pattern], True))
        for pattern in EXPECTED
    }
    assert found == EXPECTED
    assert len(find_logs([f"{top}a//"])) == 2


def test_globs_of_states(cli, tree):
    files = {}
    for power, name in enumerate(["a.state", "_b/b.state", ".c/c.state", ".d.state"]):
        metrics = se.BinaryMetrics()
        metrics.update([1] * 2**power, [0.5] * 2**power)
        files[name] = metrics.to_bytes()
    top = tree(files)
    for pattern, rows in {"*.state": 1, "**/*.state": 3, "**": 3, "*": 3, ".*.state": 8}.items():
        assert cli.json(f"merge {top}{pattern}")["overall"]["n"] == rows, pattern


def test_an_object_may_have_the_name_of_a_prefix(s3):
    for key, content in {"t/m": b"1", "t/m/a": b"1", "t/n": b"", "t/n/b": b"1"}.items():
        s3.put(key, content)
    for argument, keys in {"t": ["m", "a", "b"], "t/m": ["m"], "t/m/": ["a"], "t/n": ["b"]}.items():
        assert [log.path.name for log in find_logs([f"{s3.url}/{argument}"])] == keys
