"""What becomes of each row of a batch, by the rules of the join. Nothing is changed here."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from streamevals.columns import Array
from streamevals.errors import InputError
from streamevals.joining.ledger import JOINED, LABEL, OPEN, Ledger

_COMPARED = {"prediction": ("prediction", "slice", "weight"), "label": ("label",)}


@dataclass(frozen=True)
class Matches:
    """Indexes into the batch, by what becomes of those rows; and counts of the rest."""

    rows: Array  # for all the batch, its id's row in the ledger or -1
    new: Array  # with an id that was not known
    matched: Array  # whose partner was waiting
    corrected: Array  # labels that replace an earlier one
    conflicting: Array
    superseded: int  # labels with an earlier label time than another, here or in the ledger
    repeated: int


def match(ledger: Ledger, side: int, batch: Mapping[str, Array]) -> Matches:
    """`batch` has the ledger's columns for one side."""
    rows, leaders = ledger.find(batch["id"], batch["hash"]), _leaders(batch)
    has = ledger.take("has", rows) * (rows >= 0)
    leads, is_taken = leaders == np.arange(len(rows)), (has & side) > 0
    corrects = np.zeros(len(rows), bool)
    if "label_time" in batch:
        is_later = batch["label_time"] > ledger.take("label_time", rows)
        corrects = leads & is_later & ((has == LABEL) | (has == JOINED | OPEN))
    stands = (leads & ~is_taken) | corrects
    others = (~stands).nonzero()[0]
    is_superseded, differs = np.zeros((2, len(others)), bool)
    if len(others):
        rivals = leaders.take(others)

        def given_and_standing(name: str) -> tuple[Array, Array]:
            given = batch[name] if name in batch else ledger.unwritten(name, len(rows))
            known = ledger.take(name, rows.take(others))
            return given.take(others), np.where(stands.take(rivals), given.take(rivals), known)

        if "label_time" in batch:
            is_superseded = np.less(*given_and_standing("label_time"))
        for name in _COMPARED["label" if side == LABEL else "prediction"]:
            differs |= np.not_equal(*given_and_standing(name))
    return Matches(
        rows,
        new=(stands & (rows < 0)).nonzero()[0],
        matched=(stands & (rows >= 0) & ~is_taken).nonzero()[0],
        corrected=corrects.nonzero()[0],
        conflicting=others[differs & ~is_superseded],
        superseded=int(corrects.sum() + is_superseded.sum()),
        repeated=int((~differs & ~is_superseded).sum()),
    )


def check_lengths(ledger: Ledger, side: int, batch: Mapping[str, Array], found: Matches) -> None:
    """Of rows of lists. A pair that is kept open would otherwise fail only when it is read."""
    own, other = ("label", "prediction") if side == LABEL else ("prediction", "label")
    indexes = np.append(found.matched, found.corrected)
    partners = ledger.take(other, found.rows[indexes])
    for id, given, partner in zip(batch["id"][indexes], batch[own][indexes], partners, strict=True):
        if partner is not None and len(given) != len(partner):
            raise InputError(
                f"The id {str(id)!r} has {len(given):,} values in its {own} and {len(partner):,} "
                f"in its {other}. Pass a score for each relevance."
            )


def _leaders(batch: Mapping[str, Array]) -> Array:
    """For each row, the first of the batch's rows with its id, among those of the latest time."""
    hashes, leaders = batch["hash"], np.arange(len(batch["hash"]))
    ordered = np.sort(hashes)
    shared = ordered[1:][ordered[1:] == ordered[:-1]]
    if len(shared):
        suspects = np.isin(hashes, shared).nonzero()[0]
        if "label_time" in batch:
            suspects = suspects.take((-batch["label_time"].take(suspects)).argsort(kind="stable"))
        first: dict[object, int] = {}
        ids = batch["id"].take(suspects).tolist()
        leaders[suspects] = list(map(first.setdefault, ids, suspects.tolist()))
    return leaders
