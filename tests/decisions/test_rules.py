import pytest

import streamevals as se
from streamevals.decisions.rules import Rule


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("roc_auc >= 0.9", Rule("roc_auc", ">=", 0.9)),
        (" F1>.5 ", Rule("f1", ">", 0.5)),
        ("bias<=-1e-3", Rule("bias", "<=", -0.001)),
        ("n > 1000", Rule("n", ">", 1000)),
    ],
)
def test_a_rule_is_parsed_and_printed_back(text, rule):
    assert Rule.parse(text) == rule == Rule.parse(str(rule))


@pytest.mark.parametrize(
    "text",
    ["", "f1", "f1 = 1", "f1 > nan", "f1 > 1e999", "f1 > 0.1.2", "f1 > 90%", "f1 > 0 or print(1)"],
)
def test_anything_else_is_refused(text):
    with pytest.raises(se.InputError, match="not a rule"):
        Rule.parse(text)


def test_a_misspelled_metric_gets_a_suggestion():
    with pytest.raises(se.InputError, match="Did you mean 'roc_auc'"):
        Rule.parse("rocauc > 0.5")


def test_a_percentage_that_would_always_pass_is_refused():
    with pytest.raises(se.InputError, match="between 0 and 1"):
        Rule.parse("fpr <= 5")


def test_the_limit_itself_and_undefined_values():
    rules = [Rule("f1", sign, 0.5) for sign in (">=", ">", "<=", "<")]
    assert [rule.holds(0.5) for rule in rules] == [True, False, True, False]
    assert not any(rule.holds(float("nan")) for rule in rules)
