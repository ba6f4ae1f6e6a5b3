import json
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from streamevals.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


class Cli:
    """The command line, run in this process in a scratch folder."""

    def __init__(self, folder, capsys):
        self.folder, self._capsys = folder, capsys

    def run(self, line, *more):
        """`line` is split at spaces; each of `more` is one argument."""
        self._capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([*line.split(), *map(str, more)])
        out, err = self._capsys.readouterr()
        return SimpleNamespace(returncode=ended.value.code or 0, stdout=out, stderr=err)

    def text(self, line, *more):
        done = self.run(line, *more)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, line, *more):
        return json.loads(self.text(line, *more, "--format", "json"), parse_constant=pytest.fail)

    def metrics(self, line, *more):
        return self.json(line, *more)["overall"]["metrics"]

    def refusal(self, line, *more):
        done = self.run(line, *more)
        assert done.returncode == 2, done.stdout + done.stderr
        return done.stderr

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def append(self, name, text):
        with (self.folder / name).open("ab") as log:
            log.write(text.encode())


@pytest.fixture
def cli(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Cli(tmp_path, capsys)
