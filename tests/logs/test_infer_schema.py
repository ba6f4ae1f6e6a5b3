import pytest

from streamevals.cli.inspect import inspect
from streamevals.cli.source_flags import SourceFlags
from streamevals.logs import find_logs
from streamevals.logs.infer_schema import infer_schema, suggest_flags


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("Export\n\nscore;label\n0,5;1\n", "--label label --score score"),
        (
            "truth,p,day\nspam,0.5,2025-01-02\n",
            "--label truth --score p --positive CLASS --time day --every 1d",
        ),
        ("actual,predicted\n1.5,2.5\n", "--label actual --pred predicted --task regression"),
        ({"predicted_label": ["a"], "label": ["b"]}, "--label label --pred predicted_label"),
        ([{"y": 1, "out": {"probs": [0.25, 0.75]}}], "--label y --score out.probs[1]"),
        ([{"y": 1, "out": [0.25, 0.5, 0.25]}], "--label y --probs out"),
        ("id,risk\na,0.5\n", "--label LABEL --labels LABEL_FILE --id id --score risk"),
        ("y,prob_0,prob_1\n1,0.1,0.9\n", "--label y --score prob_1"),
        ("y,p_pos,p_neg\n1,0.1,0.9\n", "--label y --score p_pos"),
        ("y,p_ham,p_spam\nspam,0.1,0.9\nham,0.2,0.8\n", "--label y --score p_spam --positive spam"),
        (
            "y,age,pa,pb,pc\nb,0.7,0.1,0.4,0.5\n",
            "--label y --probs pa,pb,pc --classes CLASSES_IN_THAT_ORDER",
        ),
        ("y,p0,p1,p2\n2,0.1,0.4,0.5\n", "--label y --probs p0,p1,p2 --classes 0,1,2"),
        ("y,a,b,c,d\nd,0.1,0.4,0.499,0.001\n", "--label y --probs a,b,c,d --classes a,b,c,d"),
        ("y,confidence,pred\na,0.5,a\nb,0.5,a\nc,0.5,c\n", "--label y --pred pred"),
        ([{"y": "a", "probs": {"a": 0.5, "b": 0.25, "c": 0.25}}], "--label y --probs probs"),
        ([{"y": 1, "out": {"classes": [1, 0], "scores": [0.75, 0.25]}}], "--label y --score out"),
        ("y,p\n1,[0.25 0.25 0.5 ]\n", "--label y --probs p"),
        ([{"captureData": {"endpointOutput": 1}}], "--preset sagemaker --labels GROUND_TRUTH"),
    ],
)
def test_the_suggested_flags(write, content, flags):
    assert " ".join(suggest_flags(infer_schema(find_logs([write(content)])))) == flags


def test_inspect_shows_paths_and_values_as_text(write, capsys):
    write([{"y": 1, "body": '{"rows": [{"p": 0.5}]}', "note": "[/red]\x1b[2J"}], "my logs/v=2/a")
    inspect(["my logs"], SourceFlags())
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"v class 2", "body.rows[*].p probability 0.5", r"note class [/red]\x1b[2J"} <= set(
        lines
    )
    assert lines[-1].startswith("streamevals replay 'my logs' --label y --score")
