"""`streamevals threshold`."""

from dataclasses import asdict, dataclass
from typing import Annotated

from streamevals.cli.answers import AnswerFormat, AnswerFormatFlag, answer, report_in
from streamevals.cli.flags import SelectionFlags, State, Text, flag
from streamevals.decisions.threshold import best_threshold
from streamevals.inputs.class_names import class_name

Number = float | None


@dataclass(frozen=True)
class Aim:
    cost_fp: Annotated[Number, flag("COST", "Of a false positive; 1 beside --cost-fn.")] = None
    cost_fn: Annotated[Number, flag("COST", "Of a false negative; 1 beside --cost-fp.")] = None
    min_precision: Annotated[Number, flag("P", "The best recall at this precision.")] = None
    min_recall: Annotated[Number, flag("R", "The best precision at this recall.")] = None
    max_fpr: Annotated[Number, flag("F", "The best recall at this false-positive rate.")] = None
    maximize: Annotated[Text, flag("METRIC", "f1, fbeta@2, mcc, youden or accuracy.")] = None


def threshold(
    state: State,
    aim: Aim,
    window: SelectionFlags,
    positive: Annotated[Text, flag("CLASS", "In a multiclass state, the class to cut.")] = None,
    format: AnswerFormatFlag = AnswerFormat.table,
) -> None:
    """Choose where to cut a saved state's scores.

    Predicting positive at score >= the threshold gives exactly the counts that are printed.

    \b
    Examples:
      streamevals threshold s.state --cost-fp 1 --cost-fn 20
      streamevals threshold s.state --min-precision 0.9 --last 7d --where country=de
      streamevals threshold s.state --maximize f1 --max-fpr 0.05
    """
    label = None if positive is None else class_name(positive)
    cut = best_threshold(report_in(state, window), positive=label, **asdict(aim))
    answer(format, cut.blocks(), cut.to_dict())
