"""Metrics of one ranked list a row: a query's items, or a row's labels."""

import numpy as np

from streamevals.columns import Array
from streamevals.metrics.declaration import CUTOFF, FROM_ZERO, MULTILABEL, RANKING
from streamevals.metrics.means import mean_metric
from streamevals.statistics.values import Value, divide
from streamevals.tasks.queries import Ranked

_OF_LISTS = RANKING + MULTILABEL
DEFAULT_METRICS = ("ndcg@10", "precision@10", "recall@10", "hit_rate@10", "mrr", "map")


def _sum_to(k: float, values: Array, by_place: Array | None = None) -> Value:
    """Of each row's first k places, each times its factor."""
    top = values[:, : int(k)]
    if by_place is None:
        return np.einsum("ij->i", top)
    return np.einsum("ij,j->i", top, by_place[: int(k)])


def _discounted(k: float, gains: Array, ranked: Ranked) -> Value:
    return _sum_to(k, gains, 1 / np.log2(ranked.places + 1))


@mean_metric(_OF_LISTS, "ndcg", parameter=CUTOFF, rank=1)
def ndcg_at(ranked: Ranked, *, k: float) -> Value:
    """DCG of the first k places, as a share of that of the best order."""
    best = np.sort(ranked.relevance, axis=1)[:, ::-1]
    return np.minimum(divide(dcg_at(ranked, k=k), _discounted(k, best, ranked)), 1)


@mean_metric(_OF_LISTS)
def ndcg(ranked: Ranked) -> Value:
    """DCG of the whole list, as a share of that of the best order."""
    return ndcg_at(ranked, k=len(ranked.places))


@mean_metric(_OF_LISTS, "dcg", range=FROM_ZERO, parameter=CUTOFF)
def dcg_at(ranked: Ranked, *, k: float) -> Value:
    """Discounted cumulative gain: the sum of relevance / log2(place + 1) over the first k."""
    return _discounted(k, ranked.gains, ranked)


@mean_metric(_OF_LISTS, range=FROM_ZERO)
def dcg(ranked: Ranked) -> Value:
    """Discounted cumulative gain of the whole list."""
    return dcg_at(ranked, k=len(ranked.places))


@mean_metric(_OF_LISTS, "precision", parameter=CUTOFF)
def precision_at(ranked: Ranked, *, k: float) -> Value:
    """Share of the first k places that hold a relevant item."""
    return _sum_to(k, ranked.chances) / k


@mean_metric(_OF_LISTS, "recall", parameter=CUTOFF)
def recall_at(ranked: Ranked, *, k: float) -> Value:
    """Share of the relevant items that are in the first k places."""
    return np.minimum(divide(_sum_to(k, ranked.chances), ranked.relevant), 1)


@mean_metric(_OF_LISTS, "hit_rate", parameter=CUTOFF)
def hit_rate_at(ranked: Ranked, *, k: float) -> Value:
    """Share of the rows with a relevant item in the first k places."""
    return 1 - ranked.none_so_far[:, : int(k)][:, -1]


@mean_metric(_OF_LISTS, "mrr", parameter=CUTOFF)
def mrr_at(ranked: Ranked, *, k: float) -> Value:
    """As mrr, with 0 where the first relevant item is past place k."""
    is_first = -np.diff(ranked.none_so_far[:, : int(k)], axis=1, prepend=1)
    return _sum_to(k, is_first, 1 / ranked.places)


@mean_metric(_OF_LISTS)
def mrr(ranked: Ranked) -> Value:
    """Mean of 1 / the place of the first relevant item."""
    return mrr_at(ranked, k=len(ranked.places))


@mean_metric(RANKING, "map", parameter=CUTOFF)
def map_at(ranked: Ranked, *, k: float) -> Value:
    """As map, over the first k places and as many relevant items as fit them."""
    size, earlier = ranked.ties
    # Given that a place holds a relevant item, the others of its run are spread evenly.
    found = ranked.relevant_above + 1 + divide(earlier * (ranked.tied_relevant - 1), size - 1)
    precisions = _sum_to(k, ranked.chances * found, 1 / ranked.places)
    return np.minimum(divide(precisions, np.minimum(ranked.relevant, k)), 1)


@mean_metric(RANKING, "map")
def whole_map(ranked: Ranked) -> Value:
    """Mean over the queries of the precision at each relevant item's place."""
    return map_at(ranked, k=len(ranked.places))


# scikit-learn gives tied items the last of their places in these three.


@mean_metric(_OF_LISTS, range=FROM_ZERO, better="lower")
def coverage_error(ranked: Ranked) -> Value:
    """Mean number of places needed to take in every true label."""
    return (ranked.last_places * ranked.is_relevant).max(axis=1)


@mean_metric(_OF_LISTS)
def label_ranking_average_precision(ranked: Ranked) -> Value:
    """Mean share of true labels among those that score at least as high as a true label."""
    precisions = (ranked.relevant_above + ranked.tied_relevant) / ranked.last_places
    sums = (precisions * ranked.is_relevant).sum(axis=1)
    return np.where(ranked.relevant > 0, divide(sums, ranked.relevant), 1.0)


@mean_metric(_OF_LISTS, better="lower")
def label_ranking_loss(ranked: Ranked) -> Value:
    """Mean share of the pairs of a true and a false label in which the true one is not ahead."""
    ahead = ranked.last_places - (ranked.relevant_above + ranked.tied_relevant)
    pairs = ranked.relevant * (ranked.items - ranked.relevant)
    return divide((ahead * ranked.is_relevant).sum(axis=1), pairs)
