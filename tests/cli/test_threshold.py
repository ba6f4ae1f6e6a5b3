import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def log(cli):
    rng = np.random.default_rng(0)
    p = rng.random(2000)
    log = pd.DataFrame({"y": rng.random(2000) < p, "p": p, "shop": rng.choice(["a", "b"], 2000)})
    log.to_parquet(cli.folder / "log.parquet")
    cli.text("replay log.parquet --label y --score p --by shop --max-bins 300 --save s.state")
    return log


@pytest.mark.parametrize(
    "aim",
    ["--cost-fn 7", "--min-precision 0.9", "--min-recall 0.9", "--max-fpr 0.1", "--maximize mcc"],
)
def test_the_printed_threshold_gives_the_printed_counts(cli, log, aim):
    line, rows = f"threshold s.state {aim} --where shop=a", log[log.shop == "a"]
    printed = dict(words[:2] for text in cli.text(line).splitlines() if (words := text.split())[1:])
    found = cli.json(line)
    assert float(printed["Threshold:"]) == found["threshold"]
    flagged = rows.y[rows.p >= found["threshold"]]
    assert (int(printed["tp"]), int(printed["fp"])) == (flagged.sum(), (~flagged).sum())
    assert (found["metrics"]["tp"], found["metrics"]["fp"]) == (flagged.sum(), (~flagged).sum())


def test_a_demand_that_no_cut_meets(cli, log):
    assert "No cut" in cli.refusal("threshold s.state --min-precision 0.99 --min-recall 0.99")
    assert "--cost-fp" in cli.refusal("threshold s.state")


def test_a_class_of_a_multiclass_state(cli):
    cli.write("log.csv", "y,a,b,c\n1,.6,.3,.1\n2,.5,.4,.1\n3,.5,.2,.3\n")
    cli.text("replay log.csv --label y --probs a,b,c --classes 1,2,3 --save s.state")
    assert cli.json("threshold s.state --maximize f1 --positive 2")["threshold"] == 0.4
