import pytest

JOB = 'logs = "log.csv"\nlabel = "y"\nprobs = ["a", "b"]\nclasses = [0, 1]\nby = ["shop"]\n'


@pytest.fixture(autouse=True)
def log(cli):
    cli.write("log.csv", "y,a,b,shop,day\n1,0.2,0.8,x,1\n0,0.6,0.4,y,1\n0,bad,1,y,1\n")


def test_a_file_gives_what_its_flags_would_and_flags_override_it(cli):
    cli.write("job.toml", f"{JOB}skip_invalid = true\nmax-bins = 64")
    flags = "replay log.csv --label y --probs a,b --classes 0,1 --skip-invalid --max-bins 64"
    assert cli.json("replay --config job.toml") == cli.json(f"{flags} --by shop")
    assert cli.json("replay --config job.toml --by day") == cli.json(f"{flags} --by day")
    cli.write("other.csv", "y,a,b,shop\n1,0.2,0.8,x\n")
    assert cli.json("replay other.csv --config job.toml --save s.state")["rows"]["read"] == 1
    cli.write("gate.toml", 'state = "s.state"\nrules = ["n >= 2"]')
    assert cli.run("check --config gate.toml").returncode == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('wieght = "w"', "weight"),
        ("threshold = [1, 2]", "takes one value"),
        ("[weight]\nx = 1", "must be a value"),
        ("max-bins = 64\nmax_bins = 32", "twice"),
        ('max-bins = "many"', "--max-bins"),
        ('config = "job.toml"', "no flag 'config'"),
        ("weight = w", "is not TOML"),
    ],
)
def test_refusals(cli, line, message):
    cli.write("job.toml", JOB + line)
    assert message in cli.refusal("replay --config job.toml")
