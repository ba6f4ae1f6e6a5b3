"""A joiner's counts, in the words of the account of rows."""

from collections import Counter
from collections.abc import Mapping


def unused_by_join(counts: Mapping[str, int], side: str, partner: str) -> Counter[str]:
    """`counts` are one of `LabelJoiner.counts_by_side`."""
    return Counter(
        {
            f"no {partner} yet": counts["waiting"],
            f"no {partner}": counts["expired"],
            f"repeated {side}": counts["repeated"],
            f"conflicting {side}": counts["conflicting"],
        }
    )
