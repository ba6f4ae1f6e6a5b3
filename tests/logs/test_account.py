from streamevals import BinaryMetrics
from streamevals.logs import Account, account
from streamevals.replay.run import Run
from streamevals.results.overview import LostRows


def test_lost_rows_are_summed_seldom_and_the_newest_groups_stay(monkeypatch):
    sizes, summed = [], account._summed
    monkeypatch.setattr(account, "_summed", lambda lost: sizes.append(len(lost)) or summed(lost))
    run = Run(BinaryMetrics(), Account())
    for batch in range(2000):
        run.account.note_lost([LostRows(batch // 2, {"shop": str(k)}, 1) for k in range(10)])
    assert sum(sizes) <= 20_000
    expected = [LostRows(pane, {"shop": str(k)}, 2) for pane in range(500, 1000) for k in range(10)]
    assert list(run.row_counts().lost) == expected
    assert list(Run.from_bytes(run.to_bytes()).account.lost) == expected
